// The memory for one batch of columns. It is kept from one product to the next.
#pragma once

#include <span>

#include "engine/scene.hpp"
#include "engine/staging.hpp"

namespace pairsum::engine {

/// The arrays are adjacent, so that one call zeroes or broadcasts two of them.
struct ColumnArrays {
  Index count = 0;
  Reals weights{};
  Column* columns = nullptr;
  Sums sums{};
  std::byte* end = nullptr;  ///< The low-rank path's workspace starts here.
};

class ColumnRoom {
 public:
  explicit ColumnRoom(const Scene& scene) : scene_(scene), staging_(*scene.team) {}

  /// Collective. Makes room for the batches of a product with `total` columns.
  void reserve(Index total, bool journals);

  /// The most columns in a batch.
  [[nodiscard]] Index capacity() const { return capacity_; }
  [[nodiscard]] Index column_words() const { return scene_.limbs() * scene_.targets().padded(); }
  [[nodiscard]] ColumnArrays arrays(Index count) const;

  /// Device memory for a batch of alpha or of y, on its way from or to the host.
  double* dense();
  Staging& staging() { return staging_; }
  /// Waits for the device.
  std::span<const Column> fetch_columns(const ColumnArrays& batch);

 private:
  [[nodiscard]] Index array_bytes(Index count) const;
  [[nodiscard]] Index dense_rows() const;
  [[nodiscard]] Index largest_batch(Index total, bool journals) const;

  const Scene& scene_;
  Staging staging_;
  Index total_ = 0;
  Index capacity_ = 0;
  Buffer arrays_{};
  Buffer dense_{};
  Buffer fetched_{};  ///< Pinned.
};

}  // namespace pairsum::engine
