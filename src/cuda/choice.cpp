#include "cuda/choice.hpp"

#include <fmt/format.h>

#include "cuda/kernels/kernels.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cuda {
namespace {

/// The tensor kernels use instructions that only this architecture has, not even later ones.
constexpr int kHopper = 90;

/// Up to here differences beat the round trip of cuBLAS's products through memory.
constexpr Index kCublasFrom = 33;

/// Beyond this the float32 Gram form's sums could drift past the tolerance.
constexpr Index kGramDim = 32768;

/// From this many columns on, the epilogue outweighs the product.
constexpr Index kTallFrom = 2;

constexpr Index kWideFromF32 = 38;
constexpr Index kWideFromF64 = 38;

Family forced_family(const Geometry& geometry, int compute_capability) {
  for (const Family family : {Family::direct, Family::tensor, Family::cublas}) {
    if (geometry.kernel != family_name(family)) continue;
    if (family != Family::direct &&
        (geometry.formula.term == Term::absolute || geometry.dim > kGramDim)) {
      throw InputError(fmt::format(
          "the {} kernel serves neither the Manhattan distance nor more than {} features; "
          "choose the kernel direct or auto",
          geometry.kernel, kGramDim));
    }
    if (family == Family::tensor && compute_capability != kHopper) {
      throw InputError(fmt::format(
          "the tensor kernel needs a GPU of compute capability 9.0, and this one has {}.{}; "
          "choose the kernel portable or auto",
          compute_capability / 10, compute_capability % 10));
    }
    return family;
  }
  throw InputError(fmt::format("unknown GPU kernel '{}'; choose auto, direct, tensor or portable",
                               geometry.kernel));
}

}  // namespace

const char* family_name(Family family) {
  return family == Family::direct ? "direct" : family == Family::tensor ? "tensor" : "portable";
}

Choice choose(const Geometry& geometry, int compute_capability) {
  const bool single = geometry.precision == Precision::f32;
  const bool hopper = compute_capability == kHopper;
  const bool low = geometry.dim <= (single ? kFewFeatures<float> : kFewFeatures<double>);

  Choice choice;
  if (geometry.kernel != "auto") {
    choice.family = forced_family(geometry, compute_capability);
  } else if (low || geometry.formula.term == Term::absolute || geometry.dim > kGramDim) {
    choice.family = Family::direct;
  } else if (hopper) {
    choice.family = Family::tensor;
  } else {
    choice.family = geometry.dim < kCublasFrom ? Family::direct : Family::cublas;
  }
  choice.few_features = choice.family == Family::direct && low && geometry.strip % kStripUnit == 0;
  if (single && choice.family == Family::tensor && geometry.dim <= kShortDim) {
    choice.tall_from = geometry.dim <= kTallDim ? 1 : kTallFrom;
  }
  if (hopper && choice.family != Family::cublas) {
    choice.wide_from = single ? kWideFromF32 : kWideFromF64;
  }
  return choice;
}

}  // namespace pairsum::cuda
