// Which GPU kernel serves a problem. Every crossover is here, and depends on the problem and the
// card's model alone.
#pragma once

#include "core/kernel.hpp"
#include "cuda/card.hpp"

namespace pairsum::cuda {

/// The user names `cublas` "portable".
enum class Family { direct, tensor, mma, cublas };

struct Choice {
  Family family = Family::direct;
  /// As `Kernel::screens`.
  bool screens = false;
  /// The direct kernels serve so few features that gradients and searches take ways of their own.
  bool low = false;
  /// One column of weights takes the kernel for few features.
  bool few_features = false;
  /// From this many columns on, the float32 tensor kernel takes tall tiles. 0 is never.
  Index tall_from = 0;
  /// From this many columns on, the epilogue multiplies on the tensor cores. 0 is never.
  Index several_from = 0;
  /// From this many columns up to `kFusedColumns`, one kernel makes both products. 0 is never.
  Index fused_from = 0;
  /// From this many columns on, D is stored and multiplied by a second product. 0 is never.
  Index wide_from = 0;
  /// Whether that product takes Hopper's instructions.
  bool wide_on_hopper = false;
  /// For the user, if the card makes the problem slower than it need be.
  std::string note{};
};

const char* family_name(Family family);

/// Throws `InputError` if `geometry.kernel` is unknown or cannot serve the problem on this GPU.
Choice choose(const Geometry& geometry, const Card& card);

}  // namespace pairsum::cuda
