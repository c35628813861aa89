#include "engine/points/sample.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "engine/points/gathering_steps.hpp"

namespace pairsum::engine {
namespace {

/// The positions of one row from each of equal strata. The rows do not depend on the order.
std::vector<Row> sample_positions(const Runtime& runtime, const PointSet& set, Index most) {
  // Long rows get a smaller sample, since its pairs are visited on one core.
  const Index size = std::min({set.count, most, std::max<Index>((1 << 19) / set.dim, 128)});
  std::vector<Row> rows;
  for (Index i = 0; i < size; ++i) {
    const Range stratum{i * set.count / size, (i + 1) * set.count / size};
    const Index row = stratum.begin + static_cast<Index>(scramble(i + 1) >> 1) % stratum.size();
    rows.push_back(static_cast<Row>(row));
  }
  const auto in_place = [&](Row row) { return set.order[row] == row; };
  if (!set.sharded && std::ranges::all_of(rows, in_place)) return rows;
  std::vector<Index> positions(size);
  for (Index place = 0; place < set.held.size(); ++place) {
    const Index stratum = ((set.order[place] + Index{1}) * size - 1) / set.count;
    if (rows[stratum] == set.order[place]) positions[stratum] = set.held.begin + place;
  }
  if (set.sharded) runtime.ranks->allreduce(positions.data(), size, comm::Reduce::sum, "sampling");
  return {positions.begin(), positions.end()};
}

/// Σ (a - b)², in four independent chains.
template <class T>
T square_between(const T* a, const T* b, Index dim) {
  T sums[4] = {};
  Index f = 0;
  for (; f + 4 <= dim; f += 4) {
    for (int i = 0; i < 4; ++i) sums[i] += (a[f + i] - b[f + i]) * (a[f + i] - b[f + i]);
  }
  for (; f < dim; ++f) sums[0] += (a[f] - b[f]) * (a[f] - b[f]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// The most pairs that a share is estimated from.
constexpr Index kSampledPairs = 4096;

/// Calls `visit(source, target, square)` for some pairs of different points, and returns the number
/// of pairs that it drew.
template <class Visit>
Index visit_pairs(const Sample& sample, Visit visit) {
  const Range targets{sample.count > sample.sources ? sample.sources : 0, sample.count};
  const Index pairs = std::min(kSampledPairs, sample.sources * targets.size() / 4 + 64);
  for (Index pair = 0; pair < pairs; ++pair) {
    const Index i = pair % sample.sources;
    const Index j = targets.begin + static_cast<Index>(scramble(pair + 1) >> 1) % targets.size();
    if (i != j) visit(i, j, square_between(sample.row(i), sample.row(j), sample.dim));
  }
  return pairs;
}

double nth_least(std::span<double> values, Index n) {
  std::nth_element(values.begin(), values.begin() + n, values.end());
  return values[n];
}

double median_of(std::vector<double>& values) {
  const Index count = std::ssize(values);
  if (count == 0) return 0;
  const double upper = nth_least(values, count / 2);
  if (count % 2 == 1) return upper;
  return (*std::max_element(values.begin(), values.begin() + count / 2) + upper) / 2;
}

/// Each point's greatest difference from the centre in any feature.
std::vector<double> reaches_from(const Sample& sample, const std::vector<double>& centre) {
  std::vector<double> reaches(sample.count);
  for (Index i = 0; i < sample.count; ++i) {
    double reach = 0;
#pragma omp simd reduction(max : reach)
    for (Index f = 0; f < sample.dim; ++f) {
      reach = std::max(reach, std::abs(sample.row(i)[f] - centre[f]));
    }
    reaches[i] = reach;
  }
  return reaches;
}

}  // namespace

Sample draw_sample(const Runtime& runtime, const Sets& sets, Index most) {
  Device& device = *runtime.device;
  Sample sample{.dim = sets[0]->dim};
  std::vector<Row> positions;
  for (const auto& set : sets) {
    std::ranges::copy(sample_positions(runtime, *set, most), std::back_inserter(positions));
    if (sample.sources == 0) sample.sources = std::ssize(positions);
  }
  sample.count = std::ssize(positions);
  const Index words = sample.count * sample.dim;
  // The steps read and write the host's memory, so that one wait serves.
  const Buffer memory = device.allocate_pinned(words * 8 + sample.count * Index{sizeof(Row)});
  auto* values = data_of<double>(memory);
  auto* chosen = reinterpret_cast<Row*>(values + words);
  std::ranges::copy(positions, chosen);
  Range part{0, sample.sources};
  for (const auto& set : sets) {
    run(device, GatherPoints{set->reals(), set->held, set->dim, chosen + part.begin, part.size(),
                             values + part.begin * sample.dim});
    part = {part.end, sample.count};
  }
  device.wait();
  if (sets[0]->sharded) {
    runtime.ranks->allreduce(data_of<std::int64_t>(memory), words, comm::Reduce::sum, "sampling");
  }
  sample.values.assign(values, values + words);
  return sample;
}

std::vector<double> centre_of(const Sample& sample, int threads) {
  constexpr Index kRun = 8;  // The features in a line of the cache.
  constexpr Index kLeastParallelValues = 1 << 14;
  std::vector<double> centre(sample.dim);
#pragma omp parallel for num_threads(threads) if (std::ssize(sample.values) >= kLeastParallelValues)
  for (Index first = 0; first < sample.dim; first += kRun) {
    const Index count = std::min(kRun, sample.dim - first);
    std::vector<double> features(count * sample.count);
    for (Index i = 0; i < sample.count; ++i) {
      for (Index f = 0; f < count; ++f) features[f * sample.count + i] = sample.row(i)[first + f];
    }
    for (Index f = 0; f < count; ++f) {
      // One of the values, so exact as a float too.
      centre[first + f] =
          nth_least(std::span(features).subspan(f * sample.count, sample.count), sample.count / 2);
    }
  }
  return centre;
}

double reach_of(const Sample& sample, const std::vector<double>& centre, Index percent) {
  std::vector<double> reaches = reaches_from(sample, centre);
  const double most = nth_least(reaches, (sample.count - 1) * percent / 100);
  return most > 0 ? most : nth_least(reaches, sample.count - 1);
}

double near_share(const Sample& sample, const std::vector<double>& centre) {
  std::vector<double> norms(sample.count);
  for (Index i = 0; i < sample.count; ++i) {
    norms[i] = square_between(sample.row(i), centre.data(), sample.dim);
  }
  std::vector<double> shares;
  const Index pairs = visit_pairs(sample, [&](Index i, Index j, double square) {
    if (norms[i] + norms[j] > 0) shares.push_back(square / (norms[i] + norms[j]));
  });
  const Index rank = ceil_div(pairs, 1024) - 1;
  return rank < std::ssize(shares) ? nth_least(shares, rank) : INFINITY;
}

bool has_equal_points(const Sample& sample) {
  bool found = false;
  visit_pairs(sample, [&](Index, Index, double square) { found = found || square == 0; });
  return found;
}

double share_beyond(const Sample& sample, double distance) {
  Index found = 0;
  const Index pairs = visit_pairs(
      sample, [&](Index, Index, double square) { found += square > distance * distance ? 1 : 0; });
  return static_cast<double>(found) / static_cast<double>(pairs);
}

double median_distance(const Sample& sample) {
  const Index count = sample.sources > 1 ? sample.sources : sample.count;
  std::vector<double> distances;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < i; ++j) {
      distances.push_back(std::sqrt(square_between(sample.row(i), sample.row(j), sample.dim)));
    }
  }
  const double median = median_of(distances);
  if (median > 0) return median;
  std::erase(distances, 0.0);
  return median_of(distances);
}

}  // namespace pairsum::engine
