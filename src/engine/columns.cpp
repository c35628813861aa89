#include "engine/columns.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "core/trace.hpp"
#include "engine/low_rank.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

void check_alpha(const MatrixView& alpha, Index points) {
  check_view(alpha, "alpha");
  if (alpha.rows != points) {
    throw InputError(fmt::format("{} has {} rows, but there are {} points; pass one row for each",
                                 name_of(alpha, "alpha"), alpha.rows, points));
  }
}

}  // namespace

Columns::Columns(Scene& scene, bool symmetry, std::optional<std::pair<int, int>> slice)
    : scene_(scene),
      team_(*scene.team),
      cells_(scene, symmetry, slice),
      room_(scene),
      weights_(scene, room_) {}

void Columns::describe(Report& report, Index columns) const {
  scene_.describe(report, scene_.kernel && cells_.symmetric(),
                  scene_.kernel ? scene_.kernel->name(columns) : "low-rank");
}

double Columns::apply(Job::State& job, const MatrixView& alpha, const Output& y) {
  const bool first = team_.group->rank() == 0;
  const bool ones = alpha.data == nullptr && alpha.rows == 0;
  const Index points = scene_.sources().count;
  const bool sound = ones || (alpha.data != nullptr && alpha.rows == points && alpha.columns > 0);
  std::array<std::int64_t, 1> columns{};
  if (first && sound) columns[0] = ones ? 1 : alpha.columns;
  job.poll(columns);
  if (columns[0] == 0) {
    team_.group->agree("checking alpha", [&] {
      if (first) check_alpha(alpha, points);
    });
  }
  const std::vector<double> totals =
      run_batches(job, {{.columns = columns[0], .matrix = ones ? nullptr : &alpha}, y});
  const auto total = static_cast<double>(std::accumulate(totals.begin(), totals.end(), 0.0L));
  if (!std::isfinite(total)) refuse_overflow(team_);
  return total;
}

std::vector<double> Columns::quadratic_forms(Job::State& job, Index count,
                                             const WeightSource& source) {
  if (count <= 0) return {};
  job.poll();
  return run_batches(job, {{.columns = count, .source = &source}});
}

std::vector<double> Columns::run_batches(Job::State& job, const Request& request) {
  const Index total = request.alpha.columns;
  describe(job.report, total);
  room_.reserve(total, job.journal.has_value());
  if (!request.forms() && room_.capacity() < total) {
    // A bad value in the last batch must not be found only after all the others are computed.
    for (Index first = 0; first < total; first += room_.capacity()) {
      const ColumnArrays batch = room_.arrays(std::min(room_.capacity(), total - first));
      weights_.make(request.alpha, first, batch);
      weights_.check(request.alpha, first, batch);
    }
  }
  std::vector<double> totals;
  const auto take = [&](const Entry& entry) {
    if (std::ssize(entry.values) > entry.columns && request.y.data != nullptr) {
      deliver(team_, entry.values.data() + entry.columns, scene_.targets().count, entry.columns,
              {request.y.data + totals.size(), request.y.memory}, total);
    }
    totals.insert(totals.end(), entry.values.begin(), entry.values.begin() + entry.columns);
    job.count_batch(pairs_in(entry.columns, request), entry.floor);
  };
  while (std::ssize(totals) < total) {
    if (const Entry* saved = replay_batch(job, request, std::ssize(totals))) {
      take(*saved);
      continue;
    }
    if (!totals.empty()) job.poll();
    Entry entry = compute_batch(job, request, std::ssize(totals));
    take(entry);
    if (job.journal) job.journal->record(std::move(entry));
  }
  return totals;
}

const Entry* Columns::replay_batch(Job::State& job, const Request& request, Index first) const {
  const Entry* entry = job.replay();
  if (entry == nullptr) return entry;
  const Index per_column = 1 + (request.forms() ? 0 : scene_.targets().count);
  if (entry->columns > request.alpha.columns - first ||
      std::ssize(entry->values) != entry->columns * per_column) {
    job.journal->refuse_contents();
  }
  job.restore_pairs(pairs_in(entry->columns, request));
  return entry;
}

Entry Columns::compute_batch(Job::State& job, const Request& request, Index first) {
  Index count = std::min(room_.capacity(), request.alpha.columns - first);
  std::optional<Partial> saved = scene_.resume(job, count, room_.column_words(), cells_.count());
  if (saved) count = std::ssize(saved->unit_exponents);
  if (!scene_.kernel) saved.reset();  // The low-rank path has no cells, and starts the batch again.
  const ColumnArrays batch = room_.arrays(count);
  const Stopwatch watch;
  weights_.make(request.alpha, first, batch, saved);
  // Before a short product the wait would cost more than it could save.
  const double operations = scene_.pairs() * operations_per_pair(scene_.sources().dim, count);
  if (operations > (team_.device->is_host() ? 1e8 : 1e11)) {
    weights_.check(request.alpha, first, batch);
  }
  job.report.timings.broadcast += watch.seconds();
  multiply(job, request, batch, saved);
  return finish(job, request, first, batch);
}

void Columns::multiply(Job::State& job, const Request& request, const ColumnArrays& batch,
                       const std::optional<Partial>& saved) {
  const TraceRange trace("pairsum: multiply");
  const Index words = batch.count * room_.column_words();
  if (scene_.kernel) {
    const auto unit_exponents = [this, &batch] {
      std::vector<std::int64_t> exponents;
      for (const Column& column : download<Column>(*team_.device, batch.columns, batch.count)) {
        exponents.push_back(scene_.frame.entry_exponent - column.exponent);
      }
      return exponents;
    };
    cells_.multiply(job,
                    {.weights = batch.weights.data,
                     .weight_stride = scene_.sources().padded(),
                     .count = batch.count,
                     .total_count = request.alpha.columns,
                     .sums = batch.sums},
                    {.pairs = pairs_in(batch.count, request),
                     .operations_per_pair = operations_per_pair(scene_.sources().dim, batch.count),
                     .words = batch.sums.limbs,
                     .word_count = words,
                     .unit_exponents = unit_exponents},
                    saved);
  } else {
    const Stopwatch watch;
    multiply_low_rank(team_, scene_.targets(), scene_.sources(), scene_.grain.strip, batch.weights,
                      batch.count, batch.sums, batch.end);
    if (team_.group->size() > 1) team_.device->wait();
    job.computing_seconds += watch.seconds();
    job.meet({}, "computing");
    if (!scene_.sharded()) return;  // Every rank has the whole sum.
  }
  const Stopwatch watch;
  team_.collectives->allreduce(batch.sums.limbs, words, "adding the ranks' sums");
  job.report.timings.reduction += watch.seconds();
}

Entry Columns::finish(Job::State& job, const Request& request, Index first,
                      const ColumnArrays& batch) {
  const TraceRange trace("pairsum: finish");
  Stopwatch watch;
  const Index rows = scene_.targets().count;
  const bool journals = job.journal && team_.group->rank() == 0 && !request.forms();
  double* const y = request.y.data != nullptr ? request.y.data + first : nullptr;
  const bool staged = journals || (y != nullptr && needs_transfer(*team_.device, request.y.memory));
  run(*team_.device, FinishColumns{.runs = {rows, batch.count},
                                   .sums = {batch.sums, scene_.single()},
                                   .order = scene_.targets().rows(),
                                   .columns = batch.columns,
                                   .entry_exponent = scene_.frame.entry_exponent,
                                   .y = staged ? room_.dense() : y,
                                   .y_stride = staged ? batch.count : request.alpha.columns,
                                   .weights = request.forms() ? batch.weights : Reals{}});
  const std::span<const Column> columns = weights_.check(request.alpha, first, batch);
  // A process alone has not waited for a short product until now.
  (team_.group->size() == 1 ? job.computing_seconds : job.report.timings.reduction) += watch.lap();

  Entry entry = summarise(job, columns);
  if (journals) {
    entry.values.resize(batch.count * (1 + rows));
    room_.staging().fetch(room_.dense(), rows, batch.count, entry.values.data() + batch.count,
                          batch.count);
  } else if (staged) {
    room_.staging().fetch(room_.dense(), rows, batch.count, y, request.alpha.columns);
  }
  job.report.timings.reduction += watch.seconds();
  return entry;
}

Entry Columns::summarise(Job::State& job, std::span<const Column> columns) const {
  Entry entry{.columns = std::ssize(columns)};
  const double floor = scene_.floor_units(scene_.sources().count);
  for (const Column& column : columns) {
    const Index unit = scene_.frame.entry_exponent - column.exponent;
    entry.values.push_back(
        static_cast<double>(std::ldexp(value_of(column.total), static_cast<int>(unit))));
    if (column.overflowed != 0 || !std::isfinite(entry.values.back())) refuse_overflow(team_);
    if (column.buckets_used == 0) continue;
    entry.floor = std::max(entry.floor, PowerOfTwo(unit)(floor));
    if (column.not_positive == 0 && cells_.whole()) {
      scene_.check_floor(job, from_key(~column.least), floor, unit);
    }
  }
  return entry;
}

}  // namespace pairsum::engine
