#include "engine/points/ordering.hpp"

#include <array>
#include <limits>
#include <numeric>

#include "core/trace.hpp"
#include "engine/schedule/grid.hpp"

#include "engine/points/ordering_steps.hpp"

namespace pairsum::engine {
namespace {

constexpr Index kMostPivots = 256;

/// Finding a point's pivot must cost a small part of its row of D. Small problems spend more on
/// it, to tell a few dozen clusters apart.
Index pivots_for(Index thinner_side) {
  return std::clamp(thinner_side / 512, std::min<Index>(thinner_side / 128, 32), kMostPivots);
}

/// The sample less its centre. Floats hold any square of the scaling, and suffice for an order.
class Cloud {
 public:
  Cloud(const Sample& sample, const std::vector<double>& centre)
      : dim_(sample.dim), count_(sample.count), values_(sample.values.size() + sample.dim) {
    for (Index i = 0; i < count_; ++i) {
      for (Index f = 0; f < dim_; ++f) {
        values_[i * dim_ + f] = static_cast<float>(sample.row(i)[f] - centre[f]);
      }
    }
  }

  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] const float* row(Index i) const { return values_.data() + i * dim_; }
  [[nodiscard]] float square(Index i, Index j) const {
    return square_between(row(i), row(j), dim_);
  }
  [[nodiscard]] float norm(Index i) const { return square(i, count_); }

 private:
  Index dim_;
  Index count_;
  std::vector<float> values_;  ///< With the origin as a last row.
};

/// Whether at least one pair in a thousand cancels, which is 16 in a tile.
bool often_cancels(const Cloud& cloud) {
  constexpr Index kPairs = 4096;
  std::vector<float> norms(cloud.count());
  for (Index i = 0; i < cloud.count(); ++i) norms[i] = cloud.norm(i);
  Index cancelled = 0;
  for (Index pair = 0; pair < kPairs; ++pair) {
    const Index i = pair % cloud.count();
    const Index j = static_cast<Index>(scramble(pair + 1) >> 1) % cloud.count();
    if (i != j && cloud.square(i, j) < (norms[i] + norms[j]) / 4) ++cancelled;
  }
  return cancelled >= kPairs / 1000;
}

/// Each is the furthest from those before it, so every cluster gets one before any gets two.
std::vector<Index> spread_pivots(const Cloud& cloud, Index most) {
  std::vector<float> gaps(cloud.count(), std::numeric_limits<float>::infinity());
  std::vector<Index> pivots;
  for (Index next = 0; std::ssize(pivots) < most && gaps[next] > 0;) {
    pivots.push_back(next);
    for (Index i = 0; i < cloud.count(); ++i) gaps[i] = std::min(gaps[i], cloud.square(i, next));
    next = std::max_element(gaps.begin(), gaps.end()) - gaps.begin();
  }
  return pivots;
}

/// Each is followed by the nearest of the rest, so that a cluster's pivots are adjacent.
void chain(const Cloud& cloud, std::vector<Index>& pivots) {
  std::vector<float> squares(pivots.size());
  for (Index i = 1; i < std::ssize(pivots); ++i) {
    for (Index j = i; j < std::ssize(pivots); ++j) {
      squares[j] = cloud.square(pivots[i - 1], pivots[j]);
    }
    std::swap(pivots[i],
              pivots[std::min_element(squares.begin() + i, squares.end()) - squares.begin()]);
  }
}

/// As `FindNearestPivot::pivots`.
std::vector<float> interleaved(const Cloud& cloud, const std::vector<Index>& pivots) {
  constexpr Index kAtOnce = FindNearestPivot::kAtOnce;
  std::vector<float> values(round_up(std::ssize(pivots), kAtOnce) * cloud.dim());
  for (Index p = 0; p < std::ssize(pivots); ++p) {
    for (Index f = 0; f < cloud.dim(); ++f) {
      values[(p / kAtOnce * cloud.dim() + f) * kAtOnce + p % kAtOnce] = cloud.row(pivots[p])[f];
    }
  }
  return values;
}

/// Each rank finds those of its share of the blocks, so unlike devices still agree on the order.
std::vector<std::uint8_t> nearest_pivots(const Runtime& runtime, const PointSet& set,
                                         FindNearestPivot step) {
  Device& device = *runtime.device;
  const Index words = ceil_div(set.count, 8);
  const Buffer nearest = zeroed<std::int64_t>(device, words);
  const Range share =
      block_share(set.count, set.block, runtime.ranks->rank(), runtime.ranks->size());
  const Index at_once = device.is_host() ? set.block : share.size();
  for (Index first = share.begin; first < share.end; first += at_once) {
    step.exact = set.reals_from(first);
    step.count = std::min(at_once, share.end - first);
    step.nearest = data_of<std::uint8_t>(nearest) + first;
    run(device, step);
    runtime.ranks->pulse("ordering the points");
  }
  runtime.collectives->allreduce(data_of<std::int64_t>(nearest), words, "ordering the points");
  return download<std::uint8_t>(device, nearest.get(), set.count);
}

/// A stable counting sort of one range of positions by key.
void sort_range(Range range, const std::vector<std::uint8_t>& keys, std::vector<Row>& source) {
  std::array<Index, kMostPivots + 1> next{range.begin};
  for (Index p = range.begin; p < range.end; ++p) ++next.at(keys[p] + 1);
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (Index p = range.begin; p < range.end; ++p) source[next.at(keys[p])++] = static_cast<Row>(p);
}

}  // namespace

std::vector<Index> order_by_label(std::span<const std::int32_t> labels, std::vector<Row>& order) {
  std::vector<Index> starts(*std::max_element(labels.begin(), labels.end()) + 2);
  for (const std::int32_t label : labels) ++starts[label + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  for (Index row = 0; row < std::ssize(labels); ++row) {
    order[next[labels[row]]++] = static_cast<Row>(row);
  }
  return starts;
}

void order_by_pivots(const Runtime& runtime, std::span<PointSet> sets, const Sample& sample,
                     const std::vector<double>& centre, const std::vector<Index>& label_starts) {
  const Index most = pivots_for(std::min(sets.front().count, sets.back().count));
  if (most < 2 || sets[0].block == kPanel) return;
  const TraceRange trace("pairsum: order points");
  const Cloud cloud(sample, centre);
  if (!often_cancels(cloud)) return;
  std::vector<Index> pivots = spread_pivots(cloud, most);
  chain(cloud, pivots);

  const Buffer centre_on_device = upload(*runtime.device, centre);
  const Buffer pivots_on_device = upload(*runtime.device, interleaved(cloud, pivots));
  for (PointSet& set : sets) {
    const std::vector<std::uint8_t> keys =
        nearest_pivots(runtime, set,
                       {.dim = set.dim,
                        .centre = data_of<double>(centre_on_device),
                        .pivots = data_of<float>(pivots_on_device),
                        .pivot_count = std::ssize(pivots)});
    std::vector<Row> source(set.count);
    for (Range range; range.end < set.count;) {
      range = {range.end, std::min(set.count, round_up(range.end + 1, set.block))};
      const auto next_group =
          std::upper_bound(label_starts.begin(), label_starts.end(), range.begin);
      if (next_group != label_starts.end()) range.end = std::min(range.end, *next_group);
      sort_range(range, keys, source);
    }
    rearrange(runtime, set, source);
  }
}

}  // namespace pairsum::engine
