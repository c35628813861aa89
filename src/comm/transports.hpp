// The collectives of two or more ranks. The group and the device must outlive them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "comm/collectives.hpp"
#include "core/device.hpp"

namespace pairsum::comm {

class MpiGroup;

/// For a device whose memory is the host's.
std::unique_ptr<Collectives> mpi_collectives(MpiGroup& group, Device& device);

/// Collective. A build without CUDA links nccl_absent.cpp instead of nccl_collectives.cpp.
std::unique_ptr<Collectives> nccl_collectives(MpiGroup& group, Device& device);

/// Empty in a build without CUDA.
std::optional<std::string> nccl_version();

}  // namespace pairsum::comm
