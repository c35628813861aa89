#include "engine/reductions/weights.hpp"

#include "core/trace.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

Index bytes_between(const void* begin, const void* end) {
  return static_cast<const std::byte*>(end) - static_cast<const std::byte*>(begin);
}

}  // namespace

MatrixView Weights::view_of(const Alpha& alpha, Range columns) {
  const Index rows = points_.sources().count;
  const Index count = columns.size();
  if (alpha.source != nullptr) {
    generated_.resize(rows * count);
    (*alpha.source)(columns, generated_);
    return {generated_.data(), ElementType::i8, rows, count, 1, rows};
  }
  if (alpha.vectors != nullptr) return from_column(alpha.vectors->view(), columns.begin);
  if (alpha.matrix != nullptr) return from_column(*alpha.matrix, columns.begin);
  if (!one_) one_ = upload(*points_.runtime->device, std::vector<double>{1});
  return {one_.get(), ElementType::f64, rows, count, 0, 0, Memory::device};
}

Buffer Weights::unrounded(const Alpha& alpha, Range columns) {
  const Runtime& runtime = *points_.runtime;
  const PointSet& sources = points_.sources();
  const Index bytes = sources.count * columns.size() * 8;
  Buffer values = allocate_together(runtime, bytes, "recomputing small sums");
  if (runtime.ranks->rank() == 0) {
    read_rows(runtime, view_of(alpha, columns), alpha.vectors != nullptr ? nullptr : &sources,
              columns.size(), data_of<double>(values));
  }
  runtime.collectives->broadcast(values.get(), bytes, 0, "broadcasting alpha");
  return values;
}

MatrixView Weights::on_device(const Alpha& alpha, Range columns) {
  Device& device = *points_.runtime->device;
  const Index rows = points_.sources().count;
  const Index count = columns.size();
  MatrixView view = view_of(alpha, columns);
  if (!needs_transfer(device, view.memory)) return view;
  if (alpha.source != nullptr) {
    upload(device, memory_.dense(), generated_);
    view.data = memory_.dense();
    return view;
  }
  const Reals dense{memory_.dense(), is_narrow(view.type)};
  memory_.staging().send({.from = Elements(view),
                          .rows = {0, rows},
                          .columns = count,
                          .to = dense,
                          .to_stride = count});
  return dense.single ? matrix_view(static_cast<float*>(dense.data), rows, count)
                      : matrix_view(static_cast<double*>(dense.data), rows, count);
}

void Weights::make(const Alpha& alpha, Index first, const ColumnArrays& batch,
                   const std::optional<Partial>& saved) {
  const TraceRange trace("pairsum: weights");
  const Runtime& runtime = *points_.runtime;
  Device& device = *runtime.device;
  device.zero(batch.columns, bytes_between(batch.columns, batch.end));
  const bool resident = alpha.vectors != nullptr;
  if (resident || runtime.ranks->rank() == 0) {
    const PointSet& sources = points_.sources();
    const Elements values(on_device(alpha, {first, first + batch.count}));
    run(device, MeasureAlpha{{sources.count, batch.count}, values, batch.columns});
    run(device, ChooseExponents{batch.columns, batch.count, points_.scaling.largest_entry});
    if (saved) {
      std::vector<Column> columns = download<Column>(device, batch.columns, batch.count);
      for (Index c = 0; c < batch.count; ++c) {
        columns[c].exponent = points_.scaling.entry_exponent - saved->unit_exponents[c];
      }
      upload(device, batch.columns, columns);
    }
    run(device, MakeWeights{{sources.padded(), batch.count},
                            values,
                            resident ? nullptr : sources.rows(),
                            sources.count,
                            batch.columns,
                            batch.weights});
  }
  if (!resident && runtime.ranks->size() > 1) broadcast(batch);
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
  if (worst->first_bad != 0) {
    if (alpha.vectors != nullptr) refuse_overflow(*points_.runtime);
    refuse(*points_.runtime,
           bad_value_message(
               *points_.runtime, alpha.matrix != nullptr ? *alpha.matrix : MatrixView{}, "alpha",
               static_cast<Index>(~worst->first_bad), first + (worst - columns.begin())));
  }
  return columns;
}

}  // namespace pairsum::engine
