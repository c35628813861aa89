// What a kernel does with each tile of D. Each back end compiles its kernels for each of these.
// T is the working precision, and arrays are indexed by position unless they say otherwise.
#pragma once

#include <variant>

#include "core/accumulator.hpp"
#include "core/arithmetic.hpp"
#include "core/formula.hpp"

namespace pairsum {

/// Multiplies by a batch of columns.
struct WeightedSum {
  const void* weights = nullptr;  ///< T[count][weight_stride]; zero in the padding.
  Index weight_stride = 0;        ///< A multiple of `kPanel`.
  Index count = 1;                ///< Columns in this batch.
  Index total_count = 1;          ///< Columns in all batches. A kernel picks its method from this.
  Sums sums{};
};

// Of the other epilogues, only `CollectNear` takes mirrored tasks.

/// Sums each label's sources on their own.
struct SumByLabel {
  const void* weights = nullptr;  ///< One column.
  /// They rise by 0 or 1 from one position to the next, through the padding too.
  const std::int32_t* labels = nullptr;
  Range wanted{};          ///< The labels that have a column of sums.
  Range labelled{};        ///< The positions with such a label. A kernel may skip other sources.
  Index first_target = 0;  ///< The position that the sums start at.
  Sums sums{};
};

/// A source, and a kernel's sum over the features for it: a square, or a Manhattan distance.
struct alignas(8) NearSource {
  float value;
  Row position;
};

/// Lists, in any order, the sources whose value is at most their target's limit. It may list some
/// more. Its arrays start at `first_target`, and cover whole panels. Unless `nearest_only`, a task
/// may have `Mirror::all` if they cover its sources too, whose lists then get its targets.
struct CollectNear {
  Index first_target = 0;
  float* limits = nullptr;
  std::int32_t* counts = nullptr;  ///< A count goes on rising when its list is full.
  NearSource* lists = nullptr;
  std::int32_t capacity = 0;  ///< Of each list.
  /// The lists of 2 to this power targets are interleaved, as the threads of a GPU want them.
  std::int32_t interleaving = 0;
  /// Only each target's nearest source is wanted, so that a kernel may lower the limits as it goes.
  bool nearest_only = false;
  float widening_factor = 1;
  float* widening_terms = nullptr;

  /// A source whose value is above this is truly further than one that has the given value.
  [[nodiscard]] PAIRSUM_HD float widened(Index target, float value) const {
    return (value > 0 ? value : 0) * widening_factor + widening_terms[target];
  }

  [[nodiscard]] PAIRSUM_HD Index place(Index target, Index slot) const {
    const Index run = target >> interleaving;
    return ((run * capacity + slot - run) << interleaving) + target;
  }
};

/// Gives each target a scale of its own under a kernel. For the argument a of core/formula.hpp,
/// exp(-a) becomes exp(log - a - shift). Both are arrays of T, whose differences should be exact.
struct Shifting {
  const void* logs = nullptr;    ///< By source: -∞ for one without weight.
  const void* shifts = nullptr;  ///< By target.
};

/// Under a kernel, sums weight times the shifted terms into two limbs, whatever T is. It also finds
/// each target's largest term, which tells whether the shift suited it.
struct ScaledSum {
  const void* weights = nullptr;  ///< One column.
  Shifting shifting{};
  /// With `others`, equal points have no term. With `slopes` neither, and the terms are the lengths
  /// of w·(t - x) for the w of `slope`.
  enum class Terms { all, others, slopes } terms = Terms::all;
  Slope<double> slope{};
  /// The `key_of` the logarithm of the largest term without its weight, less up to ln 2.
  std::uint64_t* largest = nullptr;
  Sums sums{};
};

/// Sums weight·w·(t - x) with the w of `Slope`, into a column of sums for each feature. Near pairs
/// take their differences from the exact coordinates, so that they do not cancel. The differences
/// are not stretched.
struct Gradient {
  const void* weights = nullptr;  ///< One column.
  Shifting shifting{};            ///< Under a kernel.
  Slope<double> slope{};
  Sums sums{};
  /// If it is not 0, one more column of sums gets y, as from `WeightedSum`. It is then 1 under a
  /// kernel, which must not be shifted, and otherwise the inverse of the slope's one constant.
  double y_factor = 0;
};

using Epilogue = std::variant<WeightedSum, SumByLabel, CollectNear, ScaledSum, Gradient>;

}  // namespace pairsum
