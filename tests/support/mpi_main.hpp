// For test programs that link the MPI-aware main. Every rank runs every test.
#pragma once

#include "pairsum/context.hpp"

namespace pairsum::test {

/// In MPI_COMM_WORLD.
int world_rank();
int world_size();

/// The back end that PAIRSUM_TEST_BACKEND names (cpu by default, or cuda), with GPUs shared.
ContextOptions context_options();

}  // namespace pairsum::test
