// Computes the cells of one batch of columns, with the points replicated or sharded.
#pragma once

#include "engine/rounds.hpp"

namespace pairsum::engine {

class Cells {
 public:
  Cells(const Scene& scene, bool symmetry, std::optional<std::pair<int, int>> slice);
  Cells(const Cells&) = delete;
  Cells& operator=(const Cells&) = delete;
  ~Cells() = default;

  [[nodiscard]] bool symmetric() const { return symmetric_; }
  /// Whether the ranks compute all cells, and not only a slice of them.
  [[nodiscard]] bool whole() const { return all_ == plan_.cells(); }
  [[nodiscard]] Index count() const { return plan_.cells().back().end; }

  /// Collective. Adds this rank's cells to `product.sums`. It supplies the product's points, and
  /// the batch's work.
  void multiply(Job::State& job, Product product, Batch batch, const std::optional<Partial>& saved);

 private:
  void multiply_sharded(Product product, Rounds& rounds);

  const Scene& scene_;
  bool symmetric_;
  Plan plan_;
  Pace pace_;
  Units all_;    ///< Of all ranks.
  Units share_;  ///< This rank's, if nothing is restored or sharded.
  std::vector<Task> share_tasks_;
};

}  // namespace pairsum::engine
