// Products with columns of alpha, in batches that fit: from alpha to weights, and from sums to y.
#pragma once

#include "engine/cells.hpp"
#include "engine/staging.hpp"

namespace pairsum::engine {

class Columns {
 public:
  Columns(Scene& scene, bool symmetry, std::optional<std::pair<int, int>> slice);

  /// As `Engine::apply`.
  double apply(Job::State& job, const MatrixView& alpha, const Output& y);
  /// As `Engine::quadratic_forms`.
  std::vector<double> quadratic_forms(Job::State& job, Index count, const WeightSource& source);

  void describe(Report& report, Index columns) const;

 private:
  struct Request {
    Index columns = 0;
    const MatrixView* alpha = nullptr;     ///< Rank 0's. Null for ones.
    const WeightSource* source = nullptr;  ///< Given instead, for quadratic forms.
    Output y{};
  };

  /// One batch's arrays. They are adjacent, so that one call zeroes or broadcasts two of them.
  struct Arrays {
    Index count = 0;
    Reals weights{};
    Column* columns = nullptr;
    Sums sums{};
    std::byte* end = nullptr;  ///< The low-rank path's workspace starts here.
  };

  /// Returns each column's total. The job has been polled.
  std::vector<double> run_batches(Job::State& job, const Request& request);
  Entry compute_batch(Job::State& job, const Request& request, Index first);

  void reserve(const Job::State& job, Index total);
  [[nodiscard]] Index array_bytes(Index count) const;
  [[nodiscard]] Arrays arrays(Index count) const;
  [[nodiscard]] Index column_words() const { return scene_.limbs() * scene_.targets().padded(); }
  /// Room for a batch of alpha or of y.
  double* dense();

  /// Rank 0 measures the batch, and returns where the device can read it.
  Elements measure(const Request& request, Index first, const Arrays& batch);
  void make_weights(const Request& request, Index first, const Arrays& batch,
                    const std::optional<Partial>& saved);
  void multiply(Job::State& job, const Request& request, const Arrays& batch,
                const std::optional<Partial>& saved);
  Entry finish(Job::State& job, const Request& request, Index first, const Arrays& batch);

  /// Waits for the device, and refuses an alpha that is not finite.
  std::span<Column> fetch_columns(const Request& request, Index first, const Arrays& batch);
  void deliver(const Entry& entry, const Request& request, Index first);

  Scene& scene_;
  const Team& team_;
  Cells cells_;
  Staging staging_;
  Index total_ = 0;     ///< The columns that the room is planned for.
  Index capacity_ = 0;  ///< Columns in a batch.
  Buffer arrays_{};
  Buffer fetched_{};  ///< Pinned.
  Buffer dense_{};
  Buffer one_{};
  std::vector<std::int8_t> generated_{};
};

}  // namespace pairsum::engine
