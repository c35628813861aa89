// Takes the place of gpu.cpp in a build without CUDA.
#include <stdexcept>

#include "solver/dense/dense.hpp"

namespace pairsum::solver {

std::unique_ptr<Dense> gpu_dense(Device& /*device*/) {
  throw std::logic_error("a build without CUDA has no GPU");
}

}  // namespace pairsum::solver
