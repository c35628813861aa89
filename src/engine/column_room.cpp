#include "engine/column_room.hpp"

#include "engine/budget.hpp"
#include "engine/low_rank.hpp"

namespace pairsum::engine {
namespace {

constexpr Index kColumnBytes = sizeof(Column);

Index state_bytes(Index count) { return round_up(count * kColumnBytes, 256); }

}  // namespace

Index ColumnRoom::array_bytes(Index count) const {
  const PointSet& sources = scene_.sources();
  const Index weights = sources.padded() * sources.reals().element_bytes();
  const Index workspace =
      scene_.kernel ? 0 : low_rank_bytes(sources.count, sources.dim, scene_.grain.strip);
  return state_bytes(count) + count * (weights + 8 * column_words() + workspace);
}

Index ColumnRoom::dense_rows() const {
  return std::max(scene_.targets().count, scene_.sources().count);
}

ColumnArrays ColumnRoom::arrays(Index count) const {
  const Reals weights{arrays_.get(), scene_.single()};
  auto* columns = static_cast<std::byte*>(weights.from(count * scene_.sources().padded()).data);
  std::byte* sums = columns + state_bytes(count);
  return {count,
          weights,
          reinterpret_cast<Column*>(columns),
          {reinterpret_cast<std::int64_t*>(sums), scene_.targets().padded()},
          sums + count * column_words() * 8};
}

Index ColumnRoom::largest_batch(Index total, bool journals) const {
  const Team& team = *scene_.team;
  const bool host = team.device->is_host();
  const auto own_bytes = [&](Index count) {
    return array_bytes(count) + (host && !journals ? 0 : count * dense_rows() * 8);
  };
  const auto all_bytes = [&](Index count) {
    return own_bytes(count) + (scene_.kernel ? scene_.kernel->workspace_bytes(count, total) : 0);
  };
  const Index spare = scene_.spare();
  // Free memory is not judged here, since the kernel may hold its workspace already.
  require_memory(team, scene_.memory_limit > 0 ? all_bytes(1) - spare : 0, "a batch of columns");
  // A larger batch saves little, and takes memory that the caller may want.
  Index most = std::min(total, (Index{host ? 2 : 16} << 30) / own_bytes(1));
  if (!scene_.kernel) {  // There are no rounds, so a batch must be short enough to stop after.
    most = std::min(most, (Index{1} << (host ? 27 : 36)) / (dense_rows() * scene_.sources().dim));
  }
  Range search{1, most + 1};
  while (search.size() > 1) {
    const Index middle = search.begin + search.size() / 2;
    (all_bytes(middle) <= spare ? search.begin : search.end) = middle;
  }
  return least_of(team, search.begin, "comparing free memory");
}

void ColumnRoom::reserve(Index total, bool journals) {
  if (total == total_) return;
  Device& device = *scene_.team->device;
  total_ = 0;
  device.wait();
  arrays_.reset();
  dense_.reset();
  capacity_ = ceil_div(total, ceil_div(total, largest_batch(total, journals)));  // Equal batches.
  arrays_ = allocate_together(*scene_.team, array_bytes(capacity_), "a batch of columns");
  fetched_ = device.allocate_pinned(capacity_ * kColumnBytes);
  total_ = total;
}

double* ColumnRoom::dense() {
  if (!dense_) dense_ = allocate<double>(*scene_.team->device, capacity_ * dense_rows());
  return data_of<double>(dense_);
}

std::span<const Column> ColumnRoom::fetch_columns(const ColumnArrays& batch) {
  scene_.team->device->copy(fetched_.get(), batch.columns, batch.count * kColumnBytes);
  scene_.team->device->wait();
  return {data_of<Column>(fetched_), static_cast<std::size_t>(batch.count)};
}

}  // namespace pairsum::engine
