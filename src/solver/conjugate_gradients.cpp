#include "solver/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace pairsum::solver {
namespace {

/// Float32 is taken if a product's relative error is below this. Checks are then rare enough.
constexpr double kMostFloat32Error = 1e-3;

/// A check comes before the drift reaches this share of the residual, so that replacing the
/// residual hardly disturbs the recurrence.
constexpr double kMostDrift = 0.02;

/// A check also comes when the residual has fallen by this factor, which float64 may not follow.
constexpr double kDeepestFall = 1e-11;

constexpr Index kMostStalls = 2;

}  // namespace

ConjugateGradients::ConjugateGradients(System& system, const Vectors& values,
                                       const SolveOptions& options)
    : system_(system),
      algebra_(system.algebra()),
      values_(values),
      tolerance_(options.tolerance),
      max_iterations_(options.max_iterations),
      value_norms_(algebra_.norms(values)),
      columns_(system.columns()),
      x_(system.vectors()),
      residual_(system.vectors()),
      direction_(system.vectors()),
      best_(system.vectors()),
      lowest_(system.vectors()),
      product_(system.vectors()),
      scratch_(system.vectors()) {
  if (system.may_use_float32()) course_.products = Products::undecided;
  algebra_.mix({.add = 1}, values, residual_);
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    if (value_norms_[c] == 0) columns_[c] = {.carried = 0, .checked = 0, .best = 0};
  }
}

bool ConjugateGradients::is_open(const Column& column) const {
  return column.best > tolerance_ && column.stalls < kMostStalls;
}

/// An open column that seems to be done waits for the check.
bool ConjugateGradients::is_moving(const Column& column) const {
  return is_open(column) && !(column.carried <= tolerance_);
}

bool ConjugateGradients::finished() const {
  return std::ranges::none_of(columns_, [&](const Column& column) { return is_open(column); }) ||
         (course_.iterations >= max_iterations_ && course_.check_due == 0);
}

bool ConjugateGradients::stalled() const {
  return std::ranges::any_of(
      columns_, [&](const Column& column) { return column.best > tolerance_ && !is_open(column); });
}

double ConjugateGradients::estimate() const {
  return std::ranges::max(columns_, {}, &Column::carried).carried;
}

std::vector<double> ConjugateGradients::residuals() const {
  std::vector<double> residuals(columns_.size());
  std::ranges::transform(columns_, residuals.begin(), &Column::best);
  return residuals;
}

template <class Test>
void ConjugateGradients::copy_where(const Vectors& from, const Vectors& to, Test wanted) {
  std::vector<Mix> mixes(columns_.size());
  for (std::size_t c = 0; c < mixes.size(); ++c) {
    if (wanted(c)) mixes[c] = {.add = 1, .keep = 0};
  }
  algebra_.mix_columns(mixes, from, to);
}

/// Measures float32's error against `product_`. The first direction is much like the solution, so
/// it shows how much the product's terms cancel.
void ConjugateGradients::try_float32() {
  bool accurate = system_.prepare_float32();
  if (accurate) {
    system_.apply_in_float32(direction_, scratch_);
    algebra_.mix({.add = -1}, product_, scratch_);
    const std::vector<double> errors = algebra_.norms(scratch_);
    const std::vector<double> products = algebra_.norms(product_);
    const std::vector<double> directions = algebra_.norms(direction_);
    const bool asked = system_.options().precision == Precision::f32;
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      if (!is_open(columns_[c])) continue;
      columns_[c].noise = errors[c] / directions[c];
      accurate = accurate && errors[c] <= (asked ? 0.5 : kMostFloat32Error) * products[c];
    }
  }
  course_.products = accurate ? Products::float32 : Products::float64;
}

/// From `direction_` to `product_`. Returns whether that was in float32.
bool ConjugateGradients::multiply() {
  if (course_.products == Products::float32 && system_.prepare_float32()) {
    system_.apply_in_float32(direction_, product_);
    return true;
  }
  system_.release_float32();
  system_.apply(direction_, product_);
  if (course_.products == Products::undecided) try_float32();
  return false;
}

void ConjugateGradients::iterate(ApproximateInverse& inverse) {
  const auto restarts = [&](const Column& column) { return column.restart != 0; };
  if (std::ranges::any_of(columns_, restarts)) {
    inverse.apply(residual_, scratch_);
    copy_where(scratch_, direction_, [&](std::size_t c) { return restarts(columns_[c]); });
    for (Column& column : columns_) column.restart = 0;
  }
  const bool in_float32 = multiply();
  ++course_.iterations;
  if (in_float32) ++course_.float32_iterations;

  // The step is an exact line search, and the next direction is made conjugate to this one
  // explicitly. Unlike the textbook's ratios, both hold for a residual that a check has replaced.
  const std::vector<double> curvatures = algebra_.dots(direction_, product_);
  const std::vector<double> slopes = algebra_.dots(direction_, residual_);
  const std::vector<double> lengths = algebra_.norms(direction_);
  std::vector<Mix> steps(columns_.size());
  std::vector<bool> moved(columns_.size());
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    Column& column = columns_[c];
    if (!is_moving(column)) continue;
    const double step = slopes[c] / curvatures[c];
    moved[c] = curvatures[c] > 0 && std::isfinite(step);
    if (!moved[c]) {
      column.restart = course_.check_due = 1;
      continue;
    }
    steps[c].add = step;
    if (in_float32) {
      column.drift = std::hypot(column.drift, column.noise * step * lengths[c] / value_norms_[c]);
    }
  }
  algebra_.mix_columns(steps, direction_, x_);
  for (Mix& step : steps) step.add = -step.add;
  algebra_.mix_columns(steps, product_, residual_);

  inverse.apply(residual_, scratch_);
  const std::vector<double> overlaps = algebra_.dots(scratch_, product_);
  const std::vector<double> norms = algebra_.norms(residual_);
  std::vector<Mix> turns(columns_.size());
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    if (!moved[c]) continue;
    Column& column = columns_[c];
    turns[c] = {.add = 1, .keep = -overlaps[c] / curvatures[c]};
    column.carried = norms[c] / value_norms_[c];
    column.lowest = std::min(column.lowest, column.carried);
    if (is_moving(column) &&
        column.carried < std::max(column.drift / kMostDrift, kDeepestFall * column.checked)) {
      course_.check_due = 1;
    }
  }
  algebra_.mix_columns(turns, scratch_, direction_);
  copy_where(x_, lowest_,
             [&](std::size_t c) { return moved[c] && columns_[c].lowest == columns_[c].carried; });
  if (course_.iterations >= max_iterations_ ||
      std::ranges::none_of(columns_, [&](const Column& column) { return is_moving(column); })) {
    course_.check_due = 1;
  }
}

void ConjugateGradients::check() {
  // Residuals do not fall steadily, so the last iterate need not be the best.
  const bool last = course_.iterations >= max_iterations_;
  const auto goes_back = [&](std::size_t c) {
    return last && columns_[c].lowest < std::min(columns_[c].carried, columns_[c].checked);
  };
  copy_where(lowest_, x_, goes_back);
  system_.apply(x_, product_);
  algebra_.mix({.add = 1, .keep = -1}, values_, product_);
  algebra_.mix({.add = -1}, product_, residual_);
  const std::vector<double> gaps = algebra_.norms(residual_);
  const std::vector<double> norms = algebra_.norms(product_);
  algebra_.mix({.add = 1, .keep = 0}, product_, residual_);

  const bool in_float32 = course_.products == Products::float32;
  std::vector<bool> improved(columns_.size());
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    Column& column = columns_[c];
    if (!is_open(column)) continue;
    const double residual = norms[c] / value_norms_[c];
    if (goes_back(c)) {
      column.restart = 1;
    } else if (residual > tolerance_ && (column.restart != 0 || gaps[c] > 0.5 * norms[c])) {
      // The recurrence has lost the residual. More digits may mend that, or a fresh start.
      column.restart = 1;
      course_.products = Products::float64;
      if (!in_float32) column.stalls = residual < 0.5 * column.best ? 0 : column.stalls + 1;
    }
    improved[c] = residual < column.best;
    if (improved[c]) column.best = residual;
    column.carried = column.checked = column.lowest = residual;
    column.drift = 0;
  }
  copy_where(x_, best_, [&](std::size_t c) { return improved[c]; });
  course_.check_due = 0;
}

void ConjugateGradients::advance(ApproximateInverse& inverse) {
  if (course_.check_due != 0) return check();
  iterate(inverse);
}

Index ConjugateGradients::head_size() const {
  return Lines::kIn<Course> + std::ssize(columns_) * Lines::kIn<Column>;
}

Index ConjugateGradients::state_size() const {
  return head_size() + std::ssize(saved_vectors()) * system_.size() * system_.columns();
}

engine::Stored<double> ConjugateGradients::state() {
  std::vector<double> head(head_size());
  std::memcpy(head.data(), &course_, sizeof course_);
  std::memcpy(&head[Lines::kIn<Course>], columns_.data(), columns_.size() * sizeof(Column));
  engine::Stored<double> state;
  state.append_once(system_.runtime(), head);
  for (const Vectors* vectors : saved_vectors())
    state.append(system_.runtime(), vectors->fetch(system_.held()));
  return state;
}

void ConjugateGradients::restore(engine::Stored<double> state) {
  const std::vector<double> head = state.take(head_size()).read(system_.runtime());
  std::memcpy(static_cast<void*>(&course_), head.data(), sizeof course_);
  std::memcpy(static_cast<void*>(columns_.data()), &head[Lines::kIn<Course>],
              columns_.size() * sizeof(Column));
  const Index width = system_.columns();
  const Range own{system_.held().begin * width, system_.held().end * width};
  for (Vectors* vectors : {&x_, &residual_, &direction_, &best_, &lowest_})
    vectors->assign(state.take(system_.size() * width).read(system_.runtime(), own));
  // The limit may be lower than that of the run which saved the state.
  const auto unchecked = [](const Column& column) { return column.carried != column.checked; };
  if (course_.iterations >= max_iterations_ && std::ranges::any_of(columns_, unchecked)) {
    course_.check_due = 1;
  }
}

}  // namespace pairsum::solver
