#include "cuda/choice.hpp"

#include <fmt/format.h>

#include <array>

#include "core/remedy.hpp"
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

/// From this many columns on, the atomic additions that symmetry needs cost more than it saves.
constexpr Index kFusedFrom = 33;

/// Numbers of columns from which a method wins, as measured on Hopper at 100 features.
struct Crossover {
  Index f32;
  Index f64;

  [[nodiscard]] Index of(bool single) const { return single ? f32 : f64; }
};
constexpr Crossover kSeveralFrom{6, 5};
constexpr Crossover kHopperWideFrom{41, 57};
constexpr Crossover kMmaWideFrom{41, 64};

Family forced_family(const Geometry& geometry, const Card& card) {
  for (const Family family : {Family::direct, Family::tensor, Family::mma, Family::cublas}) {
    if (geometry.kernel != family_name(family)) continue;
    if (family != Family::direct &&
        (geometry.formula.term != Term::square || geometry.dim > kGramDim)) {
      throw InputError(
          fmt::format("the {} kernel serves neither Manhattan distances, great circles nor more "
                      "than {} features; "
                      "choose the kernel direct or auto",
                      geometry.kernel, kGramDim));
    }
    if (family != Family::tensor && family != Family::mma) return family;
    if (family == Family::tensor ? card.compute_capability != kHopper : !card.has_mma()) {
      throw InputError(
          fmt::format("the {} kernel needs a GPU of compute capability {}, and this one has {}.{}; "
                      "choose the kernel portable or auto",
                      geometry.kernel, family == Family::tensor ? "9.0" : "8.0 or later",
                      card.compute_capability / 10, card.compute_capability % 10));
    }
    if (card.tensor_faults != 0) {
      throw InputError(
          fmt::format("the {} kernel would be inaccurate on this GPU, where {}; choose the kernel "
                      "portable or auto",
                      geometry.kernel, describe_faults(card.tensor_faults)));
    }
    return family;
  }
  throw InputError(fmt::format(
      "unknown GPU kernel '{}'; choose auto, direct, tensor, mma or portable", geometry.kernel));
}

/// For a problem that the Gram form can serve, with more than a few features.
Family best_family(const Geometry& geometry, const Card& card) {
  // Such a card is bound by its FP64 pipe whatever else a kernel does, so the fewest operations
  // win, and cuBLAS knows the card's best instruction for them.
  if (geometry.precision == Precision::f64 && card.weak_f64()) return Family::cublas;
  if (card.has_mma() && card.tensor_faults == 0) {
    return card.compute_capability == kHopper ? Family::tensor : Family::mma;
  }
  return geometry.dim < kCublasFrom ? Family::direct : Family::cublas;
}

}  // namespace

std::string describe_faults(unsigned tensor_faults) {
  constexpr std::array kFaults{
      "sums of whole numbers below 2^24 are not exact", "sums keep fewer than 24 bits",
      "subnormal float16 numbers count as 0", "float64 keeps fewer than 53 bits"};
  std::string text;
  for (std::size_t bit = 0; bit < kFaults.size(); ++bit) {
    if ((tensor_faults >> bit & 1U) != 0)
      text.append(text.empty() ? "" : " and ").append(kFaults.at(bit));
  }
  return text + " on the tensor cores";
}

const char* family_name(Family family) {
  return std::array{"direct", "tensor", "mma", "portable"}.at(static_cast<std::size_t>(family));
}

Choice choose(const Geometry& geometry, const Card& card) {
  const bool single = geometry.precision == Precision::f32;
  const bool low = geometry.formula.term != Term::arc &&
                   geometry.dim <= (single ? kFewFeatures<float> : kFewFeatures<double>);

  Choice choice;
  if (geometry.kernel != "auto") {
    choice.family = forced_family(geometry, card);
  } else if (!low && geometry.formula.term == Term::square && geometry.dim <= kGramDim) {
    choice.family = best_family(geometry, card);
  }
  if (geometry.may_screen && choice.family == Family::tensor && geometry.dim <= kScreenDim) {
    choice.screens = true;
    return choice;
  }
  choice.low = choice.family == Family::direct && low;
  choice.few_features = choice.low && geometry.strip % kStripUnit == 0;
  if (single && choice.family == Family::tensor && geometry.dim <= kShortDim) {
    choice.tall_from = geometry.dim <= kTallDim ? 1 : kTallFrom;
    if (geometry.formula.profile == Profile::root) choice.fused_from = kFusedFrom;
  }
  // Hopper's kernel for long float32 points has tiles of 16 rows.
  if (choice.family == Family::mma ||
      (choice.family == Family::tensor && (!single || choice.tall_from > 0))) {
    choice.several_from = kSeveralFrom.of(single);
  }
  const bool weak = !single && card.weak_f64();
  if (card.has_mma() && card.tensor_faults == 0 && !weak && choice.family != Family::cublas) {
    choice.wide_on_hopper = card.compute_capability == kHopper && choice.family != Family::mma;
    choice.wide_from = (choice.wide_on_hopper ? kHopperWideFrom : kMmaWideFrom).of(single);
  }
  if (card.tensor_faults != 0) {
    choice.note = fmt::format(
        "taking slower kernels, because {} of this GPU; please report the output of 'pairsum "
        "selftest'",
        describe_faults(card.tensor_faults));
  } else if (weak) {
    choice.note = fmt::format(
        "this GPU is {} times slower in float64 than in float32; use {} if a tolerance of 1e-5 "
        "will do",
        card.f64_ratio, option_text("precision", "f32"));
  }
  return choice;
}

}  // namespace pairsum::cuda
