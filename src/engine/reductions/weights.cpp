#include "engine/reductions/weights.hpp"

#include <fmt/format.h>

#include "core/trace.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

Index bytes_between(const void* begin, const void* end) {
  return static_cast<const std::byte*>(end) - static_cast<const std::byte*>(begin);
}

}  // namespace

bool Weights::is_dealt(const Alpha& alpha) const {
  return alpha.vectors == nullptr && (alpha.local || points_.sharded());
}

MatrixView Weights::view_of(const Alpha& alpha, Range columns) {
  if (alpha.source != nullptr) {
    const Range rows = own_rows(*points_.runtime, points_.sources());
    generated_.resize(rows.size() * columns.size());
    if (rows.size() > 0) (*alpha.source)(columns, rows, generated_);
    MatrixView view{generated_.data(), ElementType::i8, rows.size(), columns.size(), 1,
                    rows.size()};
    view.local = true;
    return view;
  }
  if (alpha.vectors != nullptr) return from_column(alpha.vectors->view(), columns.begin);
  return alpha.matrix->data != nullptr ? from_column(*alpha.matrix, columns.begin) : *alpha.matrix;
}

MatrixView Weights::on_device(const Alpha& alpha, Range columns, Buffer& copy) {
  Device& device = *points_.runtime->device;
  const Index rows = points_.sources().count;
  const Index count = columns.size();
  if (alpha.is_ones()) {
    if (!constants_) {  // 1 and 0, made without a wait.
      constants_ = zeroed<double>(device, 2);
      run(device, AddTop{data_of<double>(constants_), 1, 1});
    }
    return {
        data_of<double>(constants_) + (alpha.logs ? 1 : 0), ElementType::f64, rows, count, 0, 0};
  }
  MatrixView view = view_of(alpha, columns);
  if (is_dealt(alpha)) {
    copy = deal_rows(*points_.runtime, points_.sources(), view, count);
    return matrix_view(data_of<double>(copy), points_.sources().held.size(), count);
  }
  if (!needs_transfer(device, view.memory)) return view;
  if (alpha.source != nullptr) {
    view.data = (copy = upload(device, generated_)).get();
    return view;
  }
  copy = allocate<double>(device, rows * count);
  const Reals dense{copy.get(), is_narrow(view.type)};
  staging_.send({.from = Elements(view),
                 .rows = {0, rows},
                 .columns = count,
                 .to = dense,
                 .to_stride = count});
  return dense.single ? matrix_view(data_of<float>(copy), rows, count)
                      : matrix_view(data_of<double>(copy), rows, count);
}

const Row* Weights::order_for(const Buffer& copy, Index columns) const {
  const PointSet& sources = points_.sources();
  if (!sources.sharded) return sources.rows();
  const Lines dealt = Lines::by_item(copy.get(), columns);
  if (copy) route_of(*points_.runtime, sources).pull(dealt, dealt, columns);
  return nullptr;
}

Buffer Weights::unrounded(const Alpha& alpha, Index first, const ColumnArrays& batch,
                          Range columns) {
  const Runtime& runtime = *points_.runtime;
  const Index count = points_.sources().held.size();
  const Index bytes = count * columns.size() * 8;
  Buffer values = allocate_together(runtime, bytes, "the second pass");
  if (alpha.source != nullptr) {  // Small integers are exact as weights, and dear to make again.
    run(*runtime.device, UnscaleWeights{batch.weights.from(columns.begin * batch.weight_stride),
                                        batch.weight_stride, batch.columns + columns.begin, count,
                                        columns.size(), data_of<double>(values)});
    return values;
  }
  Buffer copy;
  if (is_dealt(alpha) || runtime.ranks->rank() == 0) {
    const AlphaValues given{Elements(on_device(alpha, columns + first, copy)),
                            alpha.logs ? batch.columns + columns.begin : nullptr};
    run(*runtime.device, PlaceUnrounded{given, order_for(copy, columns.size()), count,
                                        columns.size(), data_of<double>(values)});
  }
  if (!is_dealt(alpha))
    runtime.collectives->broadcast(values.get(), bytes, 0, "broadcasting alpha");
  return values;
}

void Weights::measure(const Alpha& alpha, const AlphaValues& values, const ColumnArrays& batch) {
  Device& device = *points_.runtime->device;
  const PointSet& sources = points_.sources();
  const bool shared = sources.sharded;
  const Range rows = sources.held;
  const ColumnRuns runs{rows.size(), batch.count, sources.count};
  const Range maxima{offsetof(Column, buckets_used), offsetof(Column, exponent)};
  if (alpha.logs) run(device, FindTops{runs, values.given, batch.columns});
  if (alpha.logs && shared) memory_.join_columns(batch, maxima, comm::Reduce::max);
  run(device, MeasureAlpha{runs, values, batch.columns, rows.begin});
  if (shared) {
    memory_.join_columns(batch, {0, maxima.begin}, comm::Reduce::sum);
    memory_.join_columns(batch, maxima, comm::Reduce::max);
  }
  run(device, ChooseExponents{batch.columns, batch.count, points_.scaling.largest_entry});
}

void Weights::make(const Alpha& alpha, Index first, const ColumnArrays& batch,
                   const Partial* saved) {
  const TraceRange trace("pairsum: weights");
  const Runtime& runtime = *points_.runtime;
  Device& device = *runtime.device;
  device.zero(batch.columns, bytes_between(batch.columns, batch.end));
  const bool everywhere = alpha.vectors != nullptr || is_dealt(alpha);
  Buffer copy;
  if (everywhere || runtime.ranks->rank() == 0) {
    const Range held = points_.sources().held;
    const MatrixView given = on_device(alpha, {first, first + batch.count}, copy);
    const AlphaValues values{Elements(given), alpha.logs ? batch.columns : nullptr};
    measure(alpha, values, batch);
    if (saved != nullptr) {
      std::vector<Column> columns = download<Column>(device, batch.columns, batch.count);
      for (Index c = 0; c < batch.count; ++c) {
        columns[c].exponent = points_.scaling.entry_exponent - saved->unit_exponents[c];
      }
      upload(device, batch.columns, columns);
    }
    run(device, MakeWeights{{batch.weight_stride, batch.count},
                            values,
                            alpha.vectors != nullptr ? nullptr : order_for(copy, batch.count),
                            held.size(),
                            batch.columns,
                            batch.weights});
  }
  if (!everywhere && runtime.ranks->size() > 1) broadcast(batch);
}

void Weights::broadcast(const ColumnArrays& batch) {
  const Runtime& runtime = *points_.runtime;
  const void* weights = batch.weights.data;
  runtime.collectives->broadcast(batch.weights.data, bytes_between(weights, batch.sums.limbs), 0,
                                 "broadcasting alpha");
  const Index length = points_.sources().padded();
  const MatrixView copy =
      points_.single() ? matrix_view(static_cast<const float*>(weights), batch.count, length)
                       : matrix_view(static_cast<const double*>(weights), batch.count, length);
  run(*runtime.device, ConvertRows{.from = Elements(copy),
                                   .rows = {0, batch.count},
                                   .columns = length,
                                   .checksum = &batch.columns->checksum,
                                   .run = ColumnRuns{length}.length() * 4});
  if (all_equal(runtime, memory_.fetch_columns(batch)[0].checksum, "checking alpha")) return;
  runtime.ranks->agree("checking alpha",
                       [] { throw Error(corruption_message("a rank's copy of alpha")); });
}

std::span<const Column> Weights::check(const Alpha& alpha, Index first, const ColumnArrays& batch) {
  const std::span<const Column> columns = memory_.fetch_columns(batch);
  const auto worst = std::ranges::max_element(columns, {}, &Column::first_bad);
  if (worst->first_bad == 0) return columns;
  const Runtime& runtime = *points_.runtime;
  if (alpha.vectors != nullptr) refuse_overflow(runtime);
  const MatrixView view = alpha.matrix != nullptr ? *alpha.matrix : MatrixView{};
  const auto row = static_cast<Index>(~worst->first_bad);
  const Index column = first + (worst - columns.begin());
  if (!alpha.logs) refuse_value(runtime, view, "alpha", row, column);
  refuse(runtime, fmt::format("{} has NaN or +inf in row {}, column {} (counting from 0); the "
                              "logarithm of a weight is a number, or -inf for a weight of 0",
                              name_of(view, "log_alpha"), row, column));
}

}  // namespace pairsum::engine
