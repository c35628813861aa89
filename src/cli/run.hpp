#pragma once

#include <string_view>

namespace pairsum::cli {

/// The whole program, MPI's start and end included. It returns the exit status.
int run(int argc, char** argv);

std::string_view version();

}  // namespace pairsum::cli
