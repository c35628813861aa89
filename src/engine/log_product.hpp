// ln(D·alpha) under a kernel, without underflow.
//
// A plain product, with its symmetry and its skipping, serves every target whose sum lies well
// above the floor. The others are *tails*. One more pass finds each tail's largest term, and
// another sums the terms relative to that.
#pragma once

#include "engine/column_product.hpp"
#include "engine/schedule/rounds.hpp"

namespace pairsum::engine {

/// Collective. As `Engine::apply_log`.
void apply_log(Job::State& job, PreparedPoints& points, ColumnProduct& product, Pace& pace,
               const MatrixView& log_alpha, const Output& log_y,
               const std::optional<Output>& gradient);

}  // namespace pairsum::engine
