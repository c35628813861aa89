// One side of a product, as this rank holds it. Its arrays start at the first position that it
// holds, so a point's *place* in them is its position less that one.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/stopwatch.hpp"
#include "engine/runtime/agreement.hpp"
#include "engine/runtime/buffers.hpp"
#include "engine/runtime/views.hpp"
#include "engine/shares/route.hpp"

namespace pairsum::engine {

struct Districts;
struct Tree;

struct PointSet {
  std::string role{};  ///< "points" or "targets".
  Index count = 0;
  Index dim = 0;
  Index spare_features = 0;  ///< `exact` has room for this many more.
  Index strip = 0;
  Index block = 0;
  bool single = false;
  bool sharded = false;
  Range held{};                  ///< All positions, unless sharded.
  Shares shares{};               ///< If sharded, those that each rank holds.
  Index piece_bytes = 0;         ///< As in `Dealing`.
  std::optional<Range> given{};  ///< If the input was local, the rows that this rank gave.
  std::vector<Row> order{};      ///< The input's row at each place.
  Buffer order_on_device{};
  Buffer exact{};     ///< Its last panel is filled with copies of the last point.
  Buffer unscaled{};  ///< A copy of `exact`, where scaling or normalising it loses digits.
  Buffer packed{};
  Buffer centres{};  ///< Of all strips, if each has its own.
  /// Under cosine, for the gradient of a product: those of the input's rows `held`.
  std::vector<double> inverse_lengths{};
  std::shared_ptr<const Districts> districts{};  ///< If it is sorted by those.
  std::shared_ptr<const Tree> tree{};            ///< If tiles are skipped.
  std::shared_ptr<const Tree>
      projection{};  ///< Once a search has made it (search/projections.hpp).
  mutable std::shared_ptr<const Route> kept_route{};  ///< Once `route_of` has made it.

  [[nodiscard]] Index padded() const { return round_up(count, kPanel); }
  [[nodiscard]] Index places() const { return round_up(held.size(), kPanel); }
  /// The places of the fullest rank.
  [[nodiscard]] Index most_places() const {
    return sharded ? std::min(padded(), round_up(shares[0].size(), block)) : padded();
  }
  [[nodiscard]] const Row* rows() const { return data_of<Row>(order_on_device); }
  [[nodiscard]] Panels points() const {
    return {held, exact.get(), packed.get(), data_of<double>(centres), unscaled.get(), rows()};
  }
  [[nodiscard]] Reals reals() const { return {exact.get(), single}; }
  [[nodiscard]] Reals lossless() const { return {unscaled ? unscaled.get() : exact.get(), single}; }
  [[nodiscard]] Index exact_bytes(Index points) const {
    return round_up(points, kPanel) * dim * reals().element_bytes();
  }
};

/// The sources, and then the targets if they are separate.
using Sets = std::vector<std::shared_ptr<PointSet>>;

/// Collective. The points at some positions, as row-major float64 on every rank's device.
Buffer gather(const Runtime& runtime, const PointSet& set, const Reals& coordinates,
              const std::vector<Row>& positions);

/// The same where each rank has its own list, on the device. A position of -1 gets any point.
Buffer gather_own(const Runtime& runtime, const PointSet& set, const Row* positions, Index count);

/// Collective. A copy of `set.exact`, which a refusal calls by this `name`.
Buffer copy_points(const Runtime& runtime, const PointSet& set, const std::string& name = "a copy");

/// Collective. What each rank of a sharded set has, in rank order, or else this rank's own.
template <class T>
std::vector<T> joined(const Runtime& runtime, const PointSet& set, std::vector<T> own) {
  return set.sharded ? concatenated(runtime, own) : std::move(own);
}

/// Collective. For a sharded set: it pulls values from the input's rows to their positions, where
/// each rank has the rows whose numbers are its positions.
const Route& route_of(const Runtime& runtime, const PointSet& set);

/// Collective. Takes such values to their places, whether or not the set is sharded.
void pull_rows(const Runtime& runtime, const PointSet& set, const Lines& by_row,
               const Lines& by_place, Index lines);

/// The rows of a result that are best given to this rank: its share, or else all for rank 0.
inline Range own_rows(const Runtime& runtime, const PointSet& set) {
  return set.sharded ? set.held : on_first_rank(runtime, set.count);
}

/// Collective. Where some of the input's rows lie.
std::vector<Row> positions_of_rows(const Runtime& runtime, const PointSet& set,
                                   std::span<const Row> rows);

/// Collective. Moves the point at place `source[p]` to place p. `source` is on the device.
void rearrange(const Runtime& runtime, PointSet& set, const Buffer& source);
/// Collective. Fills each place p with the point at position `source[p]`, on whichever rank that
/// is.
void rearrange(const Runtime& runtime, PointSet& set, std::span<const Row> source);

/// Collective. Makes the kernel's own form.
void pack(const Runtime& runtime, PointSet& set, Kernel& kernel);

}  // namespace pairsum::engine
