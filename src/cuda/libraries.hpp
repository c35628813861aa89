// NVIDIA's libraries for dense algebra. They take hundreds of megabytes, and the fused kernels need
// neither, so each is loaded on first use. A failure throws an `Error` with the remedy.
#pragma once

#include <string>

#include "core/shared_library.hpp"

namespace pairsum::cuda {

const SharedLibrary& cublas();
const SharedLibrary& cusolver();

std::string cublas_version();
std::string cusolver_version();

}  // namespace pairsum::cuda
