#include "engine/weights.hpp"

#include "core/trace.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

Index bytes_between(const void* begin, const void* end) {
  return static_cast<const std::byte*>(end) - static_cast<const std::byte*>(begin);
}

}  // namespace

MatrixView Weights::on_device(const Alpha& alpha, Range columns) {
  Device& device = *scene_.team->device;
  const Index rows = scene_.sources().count;
  const Index count = columns.size();
  if (alpha.source != nullptr) {
    generated_.resize(rows * count);
    (*alpha.source)(columns, generated_);
    if (device.is_host()) return {generated_.data(), ElementType::i8, rows, count, 1, rows};
    upload(device, room_.dense(), generated_);
    return {room_.dense(), ElementType::i8, rows, count, 1, rows};
  }
  if (alpha.matrix == nullptr) {
    if (!one_) one_ = upload(device, std::vector<double>{1});
    return {one_.get(), ElementType::f64, rows, count, 0, 0};
  }
  MatrixView view = *alpha.matrix;
  view.data = static_cast<const char*>(view.data) + columns.begin * view.column_stride;
  if (!needs_transfer(device, view.memory)) return view;
  const Reals dense{room_.dense(), is_narrow(view.type)};
  room_.staging().send({.from = Elements(view),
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
  const Team& team = *scene_.team;
  Device& device = *team.device;
  device.zero(batch.columns, bytes_between(batch.columns, batch.end));
  if (team.group->rank() == 0) {
    const PointSet& sources = scene_.sources();
    const Elements values(on_device(alpha, {first, first + batch.count}));
    run(device, MeasureAlpha{{sources.count, batch.count}, values, batch.columns});
    run(device, ChooseExponents{batch.columns, batch.count, scene_.frame.largest_entry});
    if (saved) {
      std::vector<Column> columns = download<Column>(device, batch.columns, batch.count);
      for (Index c = 0; c < batch.count; ++c) {
        columns[c].exponent = scene_.frame.entry_exponent - saved->unit_exponents[c];
      }
      upload(device, batch.columns, columns);
    }
    run(device, MakeWeights{{sources.padded(), batch.count},
                            values,
                            sources.rows(),
                            sources.count,
                            batch.columns,
                            batch.weights});
  }
  if (team.group->size() > 1) broadcast(batch);
}

void Weights::broadcast(const ColumnArrays& batch) {
  const Team& team = *scene_.team;
  const void* weights = batch.weights.data;
  team.collectives->broadcast(batch.weights.data, bytes_between(weights, batch.sums.limbs), 0,
                              "broadcasting alpha");
  const Index length = scene_.sources().padded();
  const MatrixView copy =
      scene_.single() ? matrix_view(static_cast<const float*>(weights), batch.count, length)
                      : matrix_view(static_cast<const double*>(weights), batch.count, length);
  run(*team.device, ConvertRows{.from = Elements(copy),
                                .rows = {0, batch.count},
                                .columns = length,
                                .checksum = &batch.columns->checksum,
                                .run = ColumnRuns{length}.length() * 4});
  if (all_equal(team, room_.fetch_columns(batch)[0].checksum, "checking alpha")) return;
  team.group->agree("checking alpha",
                    [] { throw Error(corruption_message("a rank's copy of alpha")); });
}

std::span<const Column> Weights::check(const Alpha& alpha, Index first, const ColumnArrays& batch) {
  const std::span<const Column> columns = room_.fetch_columns(batch);
  const auto worst = std::ranges::max_element(columns, {}, &Column::first_bad);
  if (worst->first_bad != 0) {
    refuse(*scene_.team,
           bad_value_message(*scene_.team, alpha.matrix != nullptr ? *alpha.matrix : MatrixView{},
                             "alpha", static_cast<Index>(~worst->first_bad),
                             first + (worst - columns.begin())));
  }
  return columns;
}

}  // namespace pairsum::engine
