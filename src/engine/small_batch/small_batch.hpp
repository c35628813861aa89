// Sums, log-sums and gradients of a batch so small that preparing its points would take much longer
// than computing it. They come from plain differences in float64, in four steps and one wait, and
// keep the bounds of `Operator`. There are no ranks, progress or checkpoints.
#pragma once

#include <optional>

#include "core/arithmetic.hpp"
#include "pairsum/context.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"

namespace pairsum::engine {

/// Everything is in the memory of the context's device. The outputs are dense.
struct SmallBatch {
  MatrixView targets{};
  MatrixView points{};
  MatrixView weights{};  ///< Ones, if empty.
  Metric metric = Metric::euclidean;
  std::optional<double> bandwidth{};
  Precision precision = Precision::automatic;
  bool log = false;  ///< The weights are logarithms, and so is y.
  Reals y{};
  Reals gradient{};  ///< Optional.
};

/// The doubles of scratch memory that a batch of this size takes, or 0 if it is not small.
Index small_batch_words(const Context& context, Index targets, Index points, Index dim);

/// Returns false, with undefined outputs, for what only an `Operator` can compute or explain: bad
/// input, values of extreme size, several columns, cosine, and a kernel without a bandwidth.
bool apply_small_batch(const Context& context, const SmallBatch& batch, double* scratch);

}  // namespace pairsum::engine
