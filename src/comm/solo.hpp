// The group and the collectives of a single rank, which make no MPI or NCCL call.
#pragma once

#include <memory>

#include "comm/collectives.hpp"

namespace pairsum::comm {

std::unique_ptr<Ranks> solo_ranks();
std::unique_ptr<Collectives> solo_collectives();

}  // namespace pairsum::comm
