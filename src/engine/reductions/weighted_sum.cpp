#include "engine/reductions/weighted_sum.hpp"

#include <cmath>
#include <numeric>

#include "core/trace.hpp"
#include "engine/reductions/device_results.hpp"

namespace pairsum::engine {
namespace {

/// Whether this many values of an output would be written over some of alpha.
bool overwrites(const MatrixView& alpha, const Destination& output, Index values) {
  const auto start = reinterpret_cast<Index>(alpha.data);
  Range read{start, start + element_bytes(alpha.type)};
  for (const Index span :
       {(alpha.rows - 1) * alpha.row_stride, (alpha.columns - 1) * alpha.column_stride}) {
    (span < 0 ? read.begin : read.end) += span;
  }
  const auto first = reinterpret_cast<Index>(output.data);
  return first != 0 && overlap(read, {first, first + values * 8}).size() > 0;
}

}  // namespace

WeightedSumReduction::WeightedSumReduction(Job::State& job, const PreparedPoints& points,
                                           const Strategy& strategy, BatchMemory& memory,
                                           Weights& weights, const ProductRequest& request,
                                           Index first)
    : job_(job),
      points_(points),
      runtime_(*points.runtime),
      strategy_(strategy),
      memory_(memory),
      weights_(weights),
      request_(request),
      first_(first),
      count_(std::min(memory.capacity(), request.alpha.columns - first)) {}

bool WeightedSumReduction::sums_gradient() const {
  return request_.gradient && !points_.scaling.metric->low_rank();
}

Index WeightedSumReduction::column_words() const {
  return (sums_gradient() ? memory_.lines() : 1) * points_.limbs() * points_.targets().padded();
}

Sums WeightedSumReduction::y_sums() const {
  return {batch_.sums.limbs + (memory_.lines() - 1) * memory_.line_words(), batch_.sums.stride};
}

Rows WeightedSumReduction::lines() const {
  return {runtime_, points_.targets(), count_ * memory_.lines(),
          reinterpret_cast<double*>(batch_.sums.limbs), memory_.line_words()};
}

double WeightedSumReduction::pairs(Index columns) const {
  return strategy_.progress_share() * points_.pairs() * static_cast<double>(columns) /
         static_cast<double>(request_.alpha.columns);
}

void WeightedSumReduction::start(const std::optional<Partial>& saved) {
  const Stopwatch watch;
  if (saved) count_ = std::ssize(saved->unit_exponents);
  batch_ = memory_.arrays(count_);
  weights_.make(request_.alpha, first_, batch_, saved && !sums_gradient() ? &*saved : nullptr);
  if (request_.gradient) gradient_.emplace(points_, batch_);
  // Before a short product the wait would cost more than it could save.
  const double operations = points_.pairs() * operations_per_pair(points_.sources().dim, count_);
  if (operations > (runtime_.device->is_host() ? 1e8 : 1e13)) {
    weights_.check(request_.alpha, first_, batch_);
  }
  job_.report.timings.broadcast += watch.seconds();
}

std::vector<StatePart> WeightedSumReduction::parts() const {
  const Sums sums = sums_gradient() ? batch_.sums : y_sums();
  const Index words = count_ * column_words();
  if (!points_.sharded()) return {{std::span(sums.limbs, words)}};
  std::vector<StatePart> lines(words / points_.targets().padded());
  for (Index line = 0; line < std::ssize(lines); ++line) {
    lines[line] = {std::span(sums.limbs + line * sums.stride, points_.targets().places()), true};
  }
  return lines;
}

Cargo WeightedSumReduction::cargo() const {
  const Sums sums = sums_gradient() ? batch_.sums : y_sums();
  return {Lines::by_line(batch_.weights, batch_.weight_stride), count_,
          Lines::by_line(sums.limbs, sums.stride),
          count_ * column_words() / points_.targets().padded()};
}

/// A gradient's lines have several units, which follow from its weights.
std::vector<std::int64_t> WeightedSumReduction::unit_exponents() const {
  if (sums_gradient()) return {0};
  std::vector<std::int64_t> exponents;
  for (const Column& column : download<Column>(*runtime_.device, batch_.columns, count_)) {
    exponents.push_back(points_.scaling.entry_exponent - column.exponent);
  }
  return exponents;
}

Epilogue WeightedSumReduction::epilogue() const {
  if (sums_gradient()) return *gradient_->epilogue();
  return WeightedSum{.weights = batch_.weights.data,
                     .weight_stride = batch_.weight_stride,
                     .count = count_,
                     .total_count = request_.alpha.columns,
                     .sums = y_sums()};
}

SecondPass WeightedSumReduction::second_pass(const Rows& y) const {
  return {job_, points_, y, request_.alpha.logs, [this](Range columns) {
            return weights_.unrounded(request_.alpha, first_, batch_, columns);
          }};
}

/// The outputs are written while the host waits to hear whether that was too soon. Not so where
/// that takes a wait of its own, or where a second pass would still read alpha in their place.
bool WeightedSumReduction::writes_early() const {
  const auto suits = [&](const Destination& output, Index columns) {
    const MatrixView* alpha = request_.alpha.matrix;
    return (output.data == nullptr ||
            (!needs_transfer(*runtime_.device, output.memory) && output.rows.size() == rows())) &&
           (alpha == nullptr || !overwrites(*alpha, output, rows() * columns));
  };
  return !request_.alpha.logs && !points_.sharded() && suits(request_.y, request_.alpha.columns) &&
         (!request_.gradient || suits(*request_.gradient, points_.input_dim));
}

void WeightedSumReduction::finish() {
  const TraceRange trace("pairsum: finish");
  Stopwatch watch;
  Timings& seconds = job_.report.timings;
  const bool decays = points_.formula.decays();
  const bool judged = (decays || points_.scaling.judged_by_entries) && strategy_.whole() &&
                      request_.y_vectors == nullptr;
  const double least = judged ? points_.least_trusted(strategy_.error()) : 0;
  written_ = writes_early();
  const bool at_once = written_ && request_.alpha.columns == 1;
  run(*runtime_.device,
      FinishColumns{.runs = {rows(), count_},
                    .lanes = runtime_.device->is_host() ? 1 : 32,
                    .sums = {y_sums(), points_.single()},
                    .columns = batch_.columns,
                    .entry_exponent = points_.scaling.entry_exponent,
                    .least = least,
                    .probes = !request_.gradient && (!decays || points_.sets.size() == 1),
                    .logs = request_.alpha.logs,
                    .weights = request_.forms() ? batch_.weights : Reals{},
                    .y = at_once ? request_.y.data : nullptr,
                    .rows = points_.targets().rows()});
  if (gradient_) gradient_->finish(least, request_.alpha.logs);
  if (written_) write(!at_once);
  if (points_.sharded()) {
    memory_.join_columns(batch_, {offsetof(Column, total), offsetof(Column, checksum)},
                         comm::Reduce::sum);
  }
  columns_ = weights_.check(request_.alpha, first_, batch_);
  // A process alone has not waited for a short product until now.
  (runtime_.ranks->size() == 1 ? job_.computing_seconds : seconds.reduction) += watch.lap();

  std::vector<double> small(count_);
  for (Index c = 0; c < count_; ++c) {
    const Column& column = columns_[c];
    const auto unit = static_cast<int>(points_.scaling.entry_exponent - column.exponent);
    const auto total = static_cast<double>(std::ldexp(value_of(column.total), unit));
    if (column.overflowed != 0) refuse_overflow(runtime_);
    totals_.push_back(request_.alpha.logs ? static_cast<double>(column.buckets_used != 0) : total);
    if (column.marked != 0) totals_.back() = NAN;
    if (column.small != 0) small[c] = std::ldexp(least, unit);
  }
  const Rows y = y_lines();
  for (const Index c : second_pass(y).mark_small(small)) totals_[c] = NAN;
}

Entry WeightedSumReduction::entry() const {
  Entry entry{.name = name(), .columns = count_};
  if (request_.forms() && std::ranges::all_of(totals_, is_finite)) {
    entry.values.append_once(runtime_, totals_);
    return entry;
  }
  const Range own = own_rows(runtime_, points_.targets());
  for (Index line = 0; line < count_ * memory_.lines(); ++line) {
    if (line % memory_.lines() == 0)
      entry.values.append_once(runtime_, {totals_[line / memory_.lines()]});
    entry.values.append(runtime_, lines().part({line, line + 1}).fetch(own));
  }
  return entry;
}

bool WeightedSumReduction::restore(Entry entry) {
  count_ = entry.columns;
  batch_ = memory_.arrays(count_);
  const Index length = entry.values.size() / count_;
  if (length == 1) {
    totals_ = entry.values.read(runtime_);
    return request_.forms() && std::ranges::all_of(totals_, is_finite);
  }
  const Index all = points_.targets().count;
  if (length != 1 + memory_.lines() * all) return false;
  for (Index c = 0; c < count_; ++c)
    totals_.push_back(entry.values.part({c * length, c * length + 1}).read(runtime_)[0]);
  if (request_.forms() || request_.alpha.logs) weights_.make(request_.alpha, first_, batch_);
  if (request_.alpha.logs) {
    columns_ = weights_.check(request_.alpha, first_, batch_);
    for (Index c = 0; c < count_; ++c) {
      if ((columns_[c].buckets_used == 0) != (totals_[c] == 0)) return false;
    }
  }
  for (Index line = 0; line < count_ * memory_.lines(); ++line) {
    if (line % memory_.lines() == 0) entry.values.take(1);
    lines()
        .part({line, line + 1})
        .assign(entry.values.take(all).read(runtime_, own_rows(runtime_, points_.targets())));
  }
  return true;
}

std::vector<double> WeightedSumReduction::complete() {
  std::vector<Index> marked;
  for (Index c = 0; c < count_; ++c) {
    if (std::isnan(totals_[c])) marked.push_back(c);
  }
  if (!marked.empty()) settle(marked);
  if (!std::ranges::all_of(totals_, is_finite)) refuse_overflow(runtime_);
  if (written_ && marked.empty()) return totals_;
  if (request_.alpha.logs) add_tops();
  const Stopwatch watch;
  write(true);
  runtime_.device->wait();
  job_.report.timings.reduction += watch.seconds();
  return totals_;
}

void WeightedSumReduction::add_tops() {
  const Rows y = y_lines();
  for (Index c = 0; c < count_; ++c) {
    const Column& column = columns_[c];
    if (column.has_zero != 0 && column.has_near_zero == 0) {
      second_pass(y).finish_near_zero(c, from_key(column.top),
                                      [&](double /*pairs*/) { job_.save_or_stop(); });
    } else {
      run(*runtime_.device, AddTop{y.data(c), rows(), from_key(column.top)});
    }
  }
}

void WeightedSumReduction::settle(const std::vector<Index>& columns) {
  const Rows y = y_lines();
  const Rows gradient = lines().part({0, memory_.lines() - 1});
  const auto keep = [&] {
    if (job_.journal) job_.journal->amend(entry());
  };
  second_pass(y).settle(columns, request_.gradient ? &gradient : nullptr, [&](double pairs) {
    pairs /= static_cast<double>(request_.alpha.columns * (request_.gradient ? 2 : 1));
    job_.pairs_expected += strategy_.progress_share() * pairs;
    job_.pairs_done += pairs;
    job_.tell_progress(0);
    if (job_.save_agreed || job_.stop_agreed) keep();
    job_.save_or_stop();
  });
  for (const Index c : columns) totals_[c] = request_.alpha.logs ? 1 : total_of(c);
  if (request_.gradient)
    refuse_unless_finite(runtime_, gradient.data(), rows(), gradient.columns(), gradient.stride());
  if (std::ranges::all_of(totals_, is_finite)) keep();
}

/// Strip by strip, so that it does not matter who holds which.
double WeightedSumReduction::total_of(Index column) const {
  Device& device = *runtime_.device;
  const std::vector<double> y = download<double>(device, y_lines().data(column), rows());
  std::vector<double> factors;
  if (request_.forms()) {
    const Buffer weights = weights_.unrounded(request_.alpha, first_, batch_, {column, column + 1});
    factors = download<double>(device, weights.get(), rows());
  }
  std::vector<long double> strips(ceil_div(rows(), points_.sizes.strip));
  for (Index p = 0; p < rows(); ++p) {
    strips[p / points_.sizes.strip] += factors.empty() ? y[p] : factors[p] * y[p];
  }
  strips = joined(runtime_, points_.targets(), std::move(strips));
  return static_cast<double>(std::accumulate(strips.begin(), strips.end(), 0.0L));
}

void WeightedSumReduction::write(bool with_y) const {
  const Rows y = y_lines();
  if (const Rows* vectors = request_.y_vectors) {
    for (Index c = 0; c < count_; ++c)
      runtime_.device->copy(vectors->data(first_ + c), y.data(c), rows() * 8);
    return;
  }
  Destination to = request_.y;
  if (to.data != nullptr) to.data += first_;
  if (with_y) y.write(to);
  if (request_.gradient) lines().part({0, points_.input_dim}).write(*request_.gradient);
}

}  // namespace pairsum::engine
