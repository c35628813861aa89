// Float32 points as the sum of two float16 parts, for the tensor cores.
//
// The tensor cores truncate as they add, which would bias a plain split by up to 5 units in the
// last place for every 16 features. So the high part is a multiple of a quantum, about 2⁻¹² of the
// point's length over a *chunk* of features. By Cauchy-Schwarz every partial sum of high·high is
// then an integer below 2²⁴ quanta², and so exact. The small products come first and lose at most
// two units of the result in all. What else is lost is measured here, point by point, and goes into
// the point's limit: the low·low product where it is left out, and what the two parts fail to hold.
#pragma once

#include <cuda_fp16.h>

#include "cuda/kernels/common/margins.cuh"

namespace pairsum::cuda {

inline constexpr int kStepFeatures = 16;

/// Whether the last step holds so few features that one instruction has room for all three of their
/// products. Their low parts are then followed by a copy of the high ones, which meets only zeros
/// in the usual products.
PAIRSUM_HD constexpr bool has_short_step(Index dim) { return (dim - 1) % kStepFeatures < 4; }

/// A low part's squared length over its point's. Its features are spread evenly over a quantum,
/// which is about 1.45·2⁻¹² of the length.
PAIRSUM_HD constexpr double usual_low_share(Index features) {
  return 0.175 * static_cast<double>(features) * 0x1p-24;
}

/// How many times a pair's square ‖x - c‖² may be in epilogues/gradient_product.cuh.
inline constexpr float kGradientRatio = 100;

/// In the order that `ptx::Operand` describes. A panel is its `Margins` and then its chunks.
template <int Steps>
struct Chunk {
  enum Part { kHigh, kLow };
  Run<__half, 8> parts[2][2 * Steps][kTile];
};

/// `Whole` says that the kernel computes the low·low product too.
template <int Steps, bool Whole>
static __global__ void pack_split(const Packing<float> packing) {
  constexpr int kFeatures = Steps * kStepFeatures;
  constexpr double kLargest = 60000;
  const float* exact = packing.exact + Index{blockIdx.x} * packing.dim * kTile + threadIdx.x;
  auto* margins =
      reinterpret_cast<Margins<float>*>(packing.packed + Index{blockIdx.x} * packing.packed_bytes);
  auto* chunk = reinterpret_cast<Chunk<Steps>*>(margins + 1);
  const double* centre = packing.centre_of(blockIdx.x);
  const auto centred = [&](int feature) {
    // It has no branch, so that the loads of neighbouring features overlap.
    const int real = min(feature, packing.dim - 1);
    const double offset = __ldg(exact + Index{real} * kTile) - __ldg(centre + real);
    return feature < packing.dim ? packing.stretched(offset, real) * packing.scale : 0.0;
  };

  double norm = 0;
  double low_norm = 0;
  double lost_norm = 0;
  for (int first = 0; first < packing.dim; first += kFeatures, ++chunk) {
    double chunk_norm = 0;
#pragma unroll 16
    for (int k = 0; k < kFeatures; ++k)
      chunk_norm = fma(centred(first + k), centred(first + k), chunk_norm);
    int exponent = 0;
    frexp(1.01 * sqrt(chunk_norm), &exponent);
    const double quantum = ldexp(1.0, max(exponent - 12, -24));
    const double quanta = 1 / quantum;
#pragma unroll 1
    for (int slab = 0; slab < 2 * Steps; ++slab) {
      Run<__half, 8> high;
      Run<__half, 8> low;
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        const double x = centred(first + 8 * slab + k);
        const double rounded = rint(x * quanta) * quantum;
        const bool fits = fmax(fabs(x), fabs(rounded)) < kLargest;
        high.at[k] = __double2half(fits ? rounded : 0);
        low.at[k] = __double2half(fits ? x - __half2float(high.at[k]) : 0);
        const double small = __half2float(low.at[k]);
        const double held = __half2float(high.at[k]) + small;
        norm = fma(held, held, norm);
        low_norm = fma(small, small, low_norm);
        lost_norm = fma(x - held, x - held, lost_norm);
      }
      if (!Whole && has_short_step(packing.dim) && 8 * slab == packing.dim / 8 * 8 && first == 0) {
#pragma unroll
        for (int k = 0; k < 4; ++k) low.at[4 + k] = high.at[k];
      }
      chunk->parts[chunk->kHigh][slab][slot_of(threadIdx.x)] = high;
      chunk->parts[chunk->kLow][slab][slot_of(threadIdx.x)] = low;
    }
  }

  const double error = packing.rounding * norm + (Whole ? 0 : low_norm);
  const double budget = packing.budget.relative;
  double limit = 0;
  if (packing.strip_panels == 0) {
    // Moving two points by δ changes their square s by 2·√(2·Σδ²·s) ≤ b·s + 2·Σδ²/b, for any b.
    const double for_loss = 0.15 * budget;
    const double for_rest = budget - for_loss;
    limit = SquareBudget::capped(error, norm, for_rest) + 2 * lost_norm / (for_loss * for_rest);
  } else {
    // Local norms are those of the exact offsets, so only 2·u·v moves: by at most t·‖u‖² + δ²/t for
    // each point and any t. The best t is δ/‖u‖, and this is its usual value.
    const double t = 0.32 * sqrt(static_cast<double>(min(kFeatures, packing.dim))) * 0x1p-24;
    limit = SquareBudget::capped(error, norm, budget) + (t * norm + lost_norm / t) / budget;
  }
  const double unscale = 1 / (packing.scale * packing.scale);
  margins->set(static_cast<float>(norm * unscale),
               __double2float_ru(packing.budget.relaxed(limit * unscale)));
  // Without the low parts, 2·u·v moves by at most s·‖u‖² + ‖low‖²/s more for each point and any s.
  // A square is at least the sum of its two points' local norms, less their norms.
  const double s = sqrt(usual_low_share(min(kFeatures, packing.dim)));
  const double far =
      packing.budget.relaxed((limit + (s * norm + low_norm / s + low_norm) / budget) * unscale);
  margins->set_highest(margins->far_limits, packing.strip_panels == 0
                                                ? INFINITY
                                                : __double2float_ru(far + 1.01 * norm * unscale));
  margins->set_highest(margins->gradient_limits,
                       __double2float_ru(fmax(norm / kGradientRatio, lost_norm * 1e10) * unscale));
}

}  // namespace pairsum::cuda
