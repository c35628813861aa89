// A problem that is ready for products: its points loaded, scaled, ordered and packed.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/points/districts.hpp"
#include "engine/points/scaling.hpp"
#include "engine/points/shape.hpp"
#include "engine/points/tree.hpp"
#include "engine/runtime/job.hpp"
#include "engine/schedule/block_exchange.hpp"

namespace pairsum::engine {

/// What the sets of a problem have in common, and what other points can be prepared in later.
struct Frame {
  std::shared_ptr<Runtime> runtime{};
  Index input_dim = 0;
  GridSizes sizes{};
  int sharers = 0;  ///< The ranks that share the points, or 0 if those are replicated.
  Scaling scaling{};
  std::shared_ptr<Kernel> kernel{};  ///< Null on the low-rank path.
  Formula<double> formula{};
  std::vector<double> centre{};  ///< That of the kernel.
  bool searches = false;
  enum class FarUse { never, where_faster, always } far_field = FarUse::never;
  bool ordered = false;        ///< In space.
  bool local_centres = false;  ///< Each strip has its own.
  bool skips = false;          ///< Each set then has a tree.
  /// Under a kernel: whether no pair of the sample is within reach, where skipping would not show
  /// that for nothing.
  bool lies_apart = false;
  /// On the device, or null: `Geometry::stretches`, and `GradientUnits::feature_factors`.
  std::shared_ptr<std::byte> stretch_memory{};
  std::shared_ptr<std::byte> factor_memory{};
  std::shared_ptr<const DistrictCentres> district_centres{};  ///< If a search has districts.
  /// Those of the projections, once a search has chosen them.
  std::shared_ptr<Buffer> axes = std::make_shared<Buffer>();
  Index gathered_rows = 0;  ///< The targets that a second pass takes through the kernels together.
  Index memory_limit = 0;
  Index point_bytes = 0;
};

struct PreparedPoints : Frame {
  /// Collective. Adds its times to the job.
  PreparedPoints(Job::State& job, const Problem& problem, const Shape& shape);
  /// With no sets yet.
  explicit PreparedPoints(const Frame& frame) : Frame(frame) {}
  PreparedPoints(const PreparedPoints&) = delete;
  PreparedPoints& operator=(const PreparedPoints&) = delete;
  ~PreparedPoints() = default;

  /// Collective. The problem of this one set, which it shares, and of a smaller *guest*, which is
  /// prepared in the same frame. Null if the guest does not fit into that.
  [[nodiscard]] std::shared_ptr<PreparedPoints> with_guest(Job::State& job, const MatrixView& view,
                                                           Index count, bool as_sources) const;

  /// Collective. The same sets, with their roles swapped.
  [[nodiscard]] std::shared_ptr<PreparedPoints> transposed() const;

  [[nodiscard]] const PointSet& sources() const { return *sets.front(); }
  [[nodiscard]] const PointSet& targets() const { return *sets.back(); }
  [[nodiscard]] bool single() const { return sources().single; }
  [[nodiscard]] Precision precision() const { return single() ? Precision::f32 : Precision::f64; }
  [[nodiscard]] bool sharded() const { return sources().sharded; }
  [[nodiscard]] Index limbs() const { return single() ? kLimbs<float> : kLimbs<double>; }
  /// What one product counts for in `Progress`.
  [[nodiscard]] double pairs() const {
    return static_cast<double>(targets().count) * static_cast<double>(sources().count);
  }

  /// A sum whose rounding and skipping may add this `error` is within the tolerance if Σ|weight|·D
  /// is at least this.
  [[nodiscard]] double least_trusted(double error) const {
    return error / (kSummingShare * tolerance(precision()));
  }

  /// Under a kernel, the entries that may be left out of a sum over this many sources lie below
  /// this value, and beyond this distance.
  [[nodiscard]] double least_entry(Index sources) const;
  [[nodiscard]] double reach(Index sources) const {
    return reach_of(formula, std::log(least_entry(sources)));
  }

  /// Whether nearly every row would need the second pass.
  [[nodiscard]] bool all_far() const;

  [[nodiscard]] const double* stretches() const {
    return reinterpret_cast<const double*>(stretch_memory.get());
  }
  [[nodiscard]] const double* gradient_factors() const {
    return reinterpret_cast<const double*>(factor_memory.get());
  }

  [[nodiscard]] Shape shape() const {
    return {sources().count, targets().count, sources().dim, precision()};
  }
  /// The places in a line of weights or sums for this set, with room for a visiting block.
  [[nodiscard]] Index stride(const PointSet& set) const;
  /// Whether a rank may compute between two blocks of others, since skipping leaves uneven work.
  [[nodiscard]] bool lends_blocks() const {
    return kernel && sharers > 1 && skips && !searches &&
           std::min(sources().count, targets().count) >= sizes.block;
  }
  /// Collective, where there is an `exchange`.
  [[nodiscard]] BlockExchange& exchange_of(const PointSet& set) const;
  /// Collective. As `BlockExchange::settle`, for both sides.
  void settle() const;

  /// Collective. The bytes that are left for a batch.
  [[nodiscard]] Index spare(std::optional<Index> need = std::nullopt) const;
  /// Collective. Refuses if these bytes would take a rank beyond the memory limit.
  void require(Index bytes, const std::string& purpose) const;
  [[nodiscard]] Index second_pass_bytes(bool gradient) const;
  void describe(Report& report) const;

  /// Collective. Gives the points of a problem with groups other groups, as if they were loaded
  /// with those.
  void regroup(Job::State& job, std::span<const std::int32_t> groups);

  /// Collective. Orders the points of a problem with groups in space, unless they are.
  void ensure_order();

  /// Collective. Puts the points in the orders of a checkpoint, or returns false if they do not
  /// fit.
  [[nodiscard]] bool adopt_orders(const std::vector<Stored<Row>>& orders);

  Sets sets{};
  std::vector<Index> label_starts{};          ///< Each group's first position, and the end.
  std::unique_ptr<BlockExchange> exchange{};  ///< If other ranks hold blocks of the smaller side.
  Index order_number = 0;                     ///< It changes with the order.

 private:
  [[nodiscard]] std::shared_ptr<PointSet> empty_set(std::string role, Index count,
                                                    const Shape& shape, Index room) const;
  /// Loads and transforms the sets whose views are given. Returns their box.
  Box load_sets(const Sets& loaded, std::span<const MatrixView> views, bool marks_zeros,
                Timings& seconds) const;
  /// Completes the geometry from a sample, and decides what the points need. `room` is the memory
  /// that the points and one column leave.
  void choose_kernel(Geometry geometry, Metric metric, std::optional<double> bandwidth, Index room);
  /// Collective. Whether a search pays for districts, if its sample shows clusters.
  [[nodiscard]] bool affords_districts(double operations, Index room) const;
  /// Orders, locates and packs the points. It may take `room` bytes besides theirs.
  void arrange(const Sets& arranged, Index room);
  void locate_and_pack(PointSet& set);
  void connect();
  [[nodiscard]] Index extra_bytes(const PointSet& set) const;

  Geometry geometry_{};  ///< As `choose_kernel` was given it, and the room.
  Index room_ = 0;
  Index reserved_ = 0;  ///< Besides the room: for the packed points and a batch, which come later.
  /// For the larger side. Unless blocks are lent, it is made when first needed.
  mutable std::unique_ptr<BlockExchange> other_exchange_{};
};

}  // namespace pairsum::engine
