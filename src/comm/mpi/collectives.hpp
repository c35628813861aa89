// The collectives of two or more devices whose memory is the host's.
#pragma once

#include <memory>

#include "comm/collectives.hpp"
#include "core/device.hpp"

namespace pairsum::comm {

class MpiRanks;

/// The group and the device must outlive the result.
std::unique_ptr<Collectives> mpi_collectives(MpiRanks& group, Device& device);

}  // namespace pairsum::comm
