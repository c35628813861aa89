#include "engine/columns.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "core/metric.hpp"
#include "core/trace.hpp"
#include "engine/low_rank.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

constexpr Index kColumnBytes = sizeof(Column);

Index bytes_between(const void* begin, const void* end) {
  return static_cast<const std::byte*>(end) - static_cast<const std::byte*>(begin);
}

bool stands_for_ones(const MatrixView& alpha) {
  return alpha.data == nullptr && alpha.rows == 0 && alpha.columns == 0;
}

void check_alpha(const MatrixView& alpha, Index points) {
  check_view(alpha, "alpha");
  if (alpha.rows != points) {
    throw InputError(fmt::format("{} has {} rows, but there are {} points; pass one row for each",
                                 name_of(alpha, "alpha"), alpha.rows, points));
  }
}

}  // namespace

Columns::Columns(Scene& scene, bool symmetry, std::optional<std::pair<int, int>> slice)
    : scene_(scene), team_(*scene.team), cells_(scene, symmetry, slice), staging_(team_) {}

void Columns::describe(Report& report, Index columns) const {
  scene_.describe(report, scene_.kernel && cells_.symmetric(),
                  scene_.kernel ? scene_.kernel->name(columns) : "low-rank");
}

double Columns::apply(Job::State& job, const MatrixView& alpha, const Output& y) {
  const bool first = team_.group->rank() == 0;
  const bool ones = stands_for_ones(alpha);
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
      run_batches(job, {.columns = columns[0], .alpha = ones ? nullptr : &alpha, .y = y});
  const auto total = static_cast<double>(std::accumulate(totals.begin(), totals.end(), 0.0L));
  if (!std::isfinite(total)) refuse_overflow(team_);
  return total;
}

std::vector<double> Columns::quadratic_forms(Job::State& job, Index count,
                                             const WeightSource& source) {
  if (count <= 0) return {};
  job.poll();
  return run_batches(job, {.columns = count, .source = &source});
}

std::vector<double> Columns::run_batches(Job::State& job, const Request& request) {
  describe(job.report, request.columns);
  reserve(job, request.columns);
  if (request.source == nullptr && capacity_ < request.columns) {
    // A bad value in the last batch must not be found only after all the others are computed.
    for (Index first = 0; first < request.columns; first += capacity_) {
      const Arrays batch = arrays(std::min(capacity_, request.columns - first));
      make_weights(request, first, batch, std::nullopt);
      fetch_columns(request, first, batch);
    }
  }
  std::vector<double> totals;
  while (std::ssize(totals) < request.columns) {
    const Index first = std::ssize(totals);
    const Entry* entry = job.replay();
    const bool replayed = entry != nullptr;
    Entry computed;
    if (replayed) {
      const Index per_column = 1 + (request.source == nullptr ? scene_.targets().count : 0);
      if (entry->columns > request.columns - first ||
          std::ssize(entry->values) != entry->columns * per_column) {
        job.journal->refuse_contents();
      }
    } else {
      if (first > 0) job.poll();
      computed = compute_batch(job, request, first);
      entry = &computed;
    }
    if (std::ssize(entry->values) > entry->columns) deliver(*entry, request, first);
    totals.insert(totals.end(), entry->values.begin(), entry->values.begin() + entry->columns);
    const double pairs =
        scene_.pairs() * static_cast<double>(entry->columns) / static_cast<double>(request.columns);
    job.count_batch(pairs, entry->floor);
    if (replayed) job.restore_pairs(pairs);
    if (!replayed && job.journal) job.journal->record(std::move(computed));
  }
  return totals;
}

Entry Columns::compute_batch(Job::State& job, const Request& request, Index first) {
  Index count = std::min(capacity_, request.columns - first);
  std::optional<Partial> saved = scene_.resume(job, count, column_words(), cells_.count());
  if (saved) count = std::ssize(saved->unit_exponents);
  if (!scene_.kernel) saved.reset();
  const Arrays batch = arrays(count);
  const Stopwatch watch;
  make_weights(request, first, batch, saved);
  // Before a short product the wait would cost more than it could save.
  const double operations = scene_.pairs() * operations_per_pair(scene_.sources().dim, count);
  if (operations > (team_.device->is_host() ? 1e8 : 1e11)) fetch_columns(request, first, batch);
  job.report.seconds.broadcast += watch.seconds();
  multiply(job, request, batch, saved);
  return finish(job, request, first, batch);
}

Index Columns::array_bytes(Index count) const {
  const PointSet& sources = scene_.sources();
  const Index workspace =
      scene_.kernel ? 0 : low_rank_bytes(sources.count, sources.dim, scene_.grain.strip);
  return round_up(count * kColumnBytes, 256) +
         count *
             (sources.padded() * sources.reals().element_bytes() + 8 * column_words() + workspace);
}

Columns::Arrays Columns::arrays(Index count) const {
  const Reals weights{arrays_.get(), scene_.single()};
  auto* columns = static_cast<std::byte*>(weights.from(count * scene_.sources().padded()).data);
  std::byte* sums = columns + round_up(count * kColumnBytes, 256);
  return {count,
          weights,
          reinterpret_cast<Column*>(columns),
          {reinterpret_cast<std::int64_t*>(sums), scene_.targets().padded()},
          sums + count * column_words() * 8};
}

void Columns::reserve(const Job::State& job, Index total) {
  if (total == total_) return;
  total_ = 0;
  team_.device->wait();
  arrays_.reset();
  dense_.reset();
  const bool host = team_.device->is_host();
  const Index rows = std::max(scene_.targets().count, scene_.sources().count);
  const auto own_bytes = [&](Index count) {
    return array_bytes(count) + (host && !job.journal ? 0 : count * rows * 8);
  };
  const Index spare = scene_.spare();
  // A larger batch saves little, and takes memory that the caller may want.
  const Index plenty = Index{host ? 2 : 16} << 30;
  const auto fits = [&](Index count) {
    const Index workspace = scene_.kernel ? scene_.kernel->workspace_bytes(count, total) : 0;
    return own_bytes(count) <= plenty && own_bytes(count) + workspace <= spare;
  };
  Range search{1, std::min(total, plenty / own_bytes(1)) + 1};
  while (search.size() > 1) {
    const Index middle = search.begin + search.size() / 2;
    (fits(middle) ? search.begin : search.end) = middle;
  }
  capacity_ = ceil_div(total, ceil_div(total, search.begin));  // Batches of equal size.
  team_.group->allreduce(&capacity_, 1, comm::Reduce::min, "comparing free memory");
  arrays_ = allocate_together(team_, array_bytes(capacity_), "a batch of columns");
  fetched_ = team_.device->allocate_pinned(capacity_ * kColumnBytes);
  total_ = total;
}

double* Columns::dense() {
  if (!dense_) {
    const Index rows = std::max(scene_.targets().count, scene_.sources().count);
    dense_ = allocate<double>(*team_.device, capacity_ * rows);
  }
  return data_of<double>(dense_);
}

Elements Columns::measure(const Request& request, Index first, const Arrays& batch) {
  Device& device = *team_.device;
  const Index rows = scene_.sources().count;
  MatrixView view{.rows = rows, .columns = batch.count};
  if (request.source != nullptr) {
    generated_.resize(rows * batch.count);
    (*request.source)({first, first + batch.count}, generated_);
    if (!device.is_host()) upload(device, dense(), generated_);
    const void* data = device.is_host() ? static_cast<void*>(generated_.data()) : dense();
    view = {data, ElementType::i8, rows, batch.count, 1, rows};
  } else if (request.alpha == nullptr) {
    if (!one_) one_ = upload(device, std::vector<double>{1});
    view.data = one_.get();
  } else {
    const MatrixView& alpha = *request.alpha;
    view = {static_cast<const char*>(alpha.data) + first * alpha.column_stride,
            alpha.type,
            rows,
            batch.count,
            alpha.row_stride,
            alpha.column_stride,
            alpha.memory,
            alpha.byte_swapped};
    if (needs_transfer(device, alpha.memory)) {
      const bool narrow = is_narrow(alpha.type);
      staging_.send({.from = Elements(view),
                     .rows = {0, rows},
                     .columns = batch.count,
                     .to = {dense(), narrow},
                     .to_stride = batch.count});
      view = narrow ? matrix_view(reinterpret_cast<float*>(dense()), rows, batch.count)
                    : matrix_view(dense(), rows, batch.count);
    }
  }
  run(device, MeasureAlpha{{rows, batch.count}, Elements(view), batch.columns});
  run(device, ChooseExponents{batch.columns, batch.count, scene_.frame.largest_entry});
  return Elements(view);
}

void Columns::make_weights(const Request& request, Index first, const Arrays& batch,
                           const std::optional<Partial>& saved) {
  const TraceRange trace("pairsum: weights");
  Device& device = *team_.device;
  device.zero(batch.columns, bytes_between(batch.columns, batch.end));
  if (team_.group->rank() == 0) {
    const Elements alpha = measure(request, first, batch);
    if (saved) {
      std::vector<Column> columns = download<Column>(device, batch.columns, batch.count);
      for (Index c = 0; c < batch.count; ++c) {
        columns[c].exponent = scene_.frame.entry_exponent - saved->unit_exponents[c];
      }
      upload(device, batch.columns, columns);
    }
    const PointSet& sources = scene_.sources();
    run(device, MakeWeights{{sources.padded(), batch.count},
                            alpha,
                            sources.rows(),
                            sources.count,
                            batch.columns,
                            batch.weights});
  }
  team_.collectives->broadcast(batch.weights.data,
                               bytes_between(batch.weights.data, batch.sums.limbs), 0,
                               "broadcasting alpha");
}

void Columns::multiply(Job::State& job, const Request& request, const Arrays& batch,
                       const std::optional<Partial>& saved) {
  const TraceRange trace("pairsum: multiply");
  const Index words = batch.count * column_words();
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
                     .total_count = request.columns,
                     .sums = batch.sums},
                    {.pairs = scene_.pairs() * static_cast<double>(batch.count) /
                              static_cast<double>(request.columns),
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
  job.report.seconds.reduction += watch.seconds();
}

std::span<Column> Columns::fetch_columns(const Request& request, Index first, const Arrays& batch) {
  team_.device->copy(fetched_.get(), batch.columns, batch.count * kColumnBytes);
  team_.device->wait();
  const std::span<Column> columns(data_of<Column>(fetched_), batch.count);
  const auto worst = std::max_element(columns.begin(), columns.end(),
                                      [](auto& a, auto& b) { return a.first_bad < b.first_bad; });
  if (worst->first_bad != 0) {
    refuse(team_, bad_value_message(team_, request.alpha != nullptr ? *request.alpha : MatrixView{},
                                    "alpha", static_cast<Index>(~worst->first_bad),
                                    first + (worst - columns.begin())));
  }
  return columns;
}

Entry Columns::finish(Job::State& job, const Request& request, Index first, const Arrays& batch) {
  const TraceRange trace("pairsum: finish");
  Stopwatch watch;
  const Index rows = scene_.targets().count;
  const bool forms = request.source != nullptr;
  const bool journals = job.journal && team_.group->rank() == 0 && !forms;
  double* const y = request.y.data != nullptr ? request.y.data + first : nullptr;
  const bool staged = journals || (y != nullptr && needs_transfer(*team_.device, request.y.memory));
  run(*team_.device, FinishColumns{.runs = {rows, batch.count},
                                   .sums = {batch.sums, scene_.single()},
                                   .order = scene_.targets().rows(),
                                   .columns = batch.columns,
                                   .entry_exponent = scene_.frame.entry_exponent,
                                   .y = staged ? dense() : y,
                                   .y_stride = staged ? batch.count : request.columns,
                                   .weights = forms ? batch.weights : Reals{}});
  const std::span<Column> columns = fetch_columns(request, first, batch);
  // A process alone has not waited for a short product until now.
  (team_.group->size() == 1 ? job.computing_seconds : job.report.seconds.reduction) += watch.lap();

  Entry entry{.columns = batch.count};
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
  if (journals) {
    entry.values.resize(batch.count * (1 + rows));
    staging_.fetch(dense(), rows, batch.count, entry.values.data() + batch.count, batch.count);
  } else if (staged) {
    staging_.fetch(dense(), rows, batch.count, y, request.columns);
  }
  job.report.seconds.reduction += watch.seconds();
  return entry;
}

/// Copies the rows of y that follow the entry's totals.
void Columns::deliver(const Entry& entry, const Request& request, Index first) {
  if (request.y.data == nullptr) return;
  Device& device = *team_.device;
  const Index rows = scene_.targets().count;
  const double* values = entry.values.data() + entry.columns;
  ConvertRows copy{.from = Elements(matrix_view(values, rows, entry.columns)),
                   .rows = {0, rows},
                   .columns = entry.columns,
                   .to = {request.y.data + first},
                   .to_stride = request.columns};
  if (request.y.memory == Memory::host || device.is_host()) {
    convert_on_host(team_, copy);
    return;
  }
  const Index rows_at_once = ceil_div(Staging::kChunkBytes, entry.columns * 8);
  const Buffer chunk = allocate<double>(device, std::min(rows, rows_at_once) * entry.columns);
  for (Index row = 0; row < rows; row += rows_at_once) {
    copy.rows = {0, std::min(rows_at_once, rows - row)};
    copy.from = Elements(matrix_view(data_of<double>(chunk), copy.rows.end, entry.columns));
    copy.to.data = request.y.data + row * request.columns + first;
    device.copy(chunk.get(), values + row * entry.columns, copy.rows.end * entry.columns * 8);
    run(device, copy);
  }
  device.wait();
}

}  // namespace pairsum::engine
