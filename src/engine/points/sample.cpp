#include "engine/points/sample.hpp"

#include <cmath>

namespace pairsum::engine {
namespace {

/// The positions of one row from each of equal strata. The rows do not depend on the order.
std::vector<Row> sample_positions(const PointSet& set, Index most) {
  // Long rows get a smaller sample, since its pairs are visited on one core.
  const Index size = std::min({set.count, most, std::max<Index>((1 << 19) / set.dim, 128)});
  std::vector<bool> chosen(set.count);
  std::vector<Row> rows;
  for (Index i = 0; i < size; ++i) {
    const Range stratum{i * set.count / size, (i + 1) * set.count / size};
    const Index row = stratum.begin + static_cast<Index>(scramble(i + 1) >> 1) % stratum.size();
    chosen[row] = true;
    rows.push_back(static_cast<Row>(row));
  }
  std::vector<Row> positions(size);
  for (Index p = 0; p < set.count; ++p) {
    if (!chosen[set.order[p]]) continue;
    const auto place = std::lower_bound(rows.begin(), rows.end(), set.order[p]) - rows.begin();
    positions[place] = static_cast<Row>(p);
  }
  return positions;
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

/// The share of some pairs of a source and a target for which `holds(source, target, square)`.
template <class Test>
double share_of_pairs(const Sample& sample, Test holds) {
  const Range targets{sample.count > sample.sources ? sample.sources : 0, sample.count};
  const Index pairs = std::min(kSampledPairs, sample.sources * targets.size() / 4 + 64);
  Index found = 0;
  for (Index pair = 0; pair < pairs; ++pair) {
    const Index i = pair % sample.sources;
    const Index j = targets.begin + static_cast<Index>(scramble(pair + 1) >> 1) % targets.size();
    if (i != j && holds(i, j, square_between(sample.row(i), sample.row(j), sample.dim))) ++found;
  }
  return static_cast<double>(found) / static_cast<double>(pairs);
}

double nth_least(std::vector<double>& values, Index n) {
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
    for (Index f = 0; f < sample.dim; ++f) {
      reaches[i] = std::max(reaches[i], std::abs(sample.row(i)[f] - centre[f]));
    }
  }
  return reaches;
}

}  // namespace

Sample draw_sample(const Runtime& runtime, std::span<const PointSet> sets, Index most) {
  Device& device = *runtime.device;
  Sample sample{.dim = sets[0].dim};
  for (const PointSet& set : sets) {
    const std::vector<Row> positions = sample_positions(set, most);
    const Index count = std::ssize(positions);
    const Buffer rows = gather(runtime, set, set.reals(), positions);
    const std::vector<double> values = download<double>(device, rows.get(), count * set.dim);
    sample.values.insert(sample.values.end(), values.begin(), values.end());
    if (sample.count == 0) sample.sources = count;
    sample.count += count;
  }
  return sample;
}

std::vector<double> centre_of(const Sample& sample) {
  std::vector<double> centre(sample.dim);
  std::vector<double> values(sample.count);
  for (Index f = 0; f < sample.dim; ++f) {
    for (Index i = 0; i < sample.count; ++i) values[i] = sample.row(i)[f];
    centre[f] = nth_least(values, sample.count / 2);  // One of the values, so exact as a float too.
  }
  return centre;
}

double reach_of(const Sample& sample, const std::vector<double>& centre) {
  std::vector<double> reaches = reaches_from(sample, centre);
  const double most = nth_least(reaches, (sample.count - 1) * 99 / 100);
  return most > 0 ? most : nth_least(reaches, sample.count - 1);
}

bool often_cancels(const Sample& sample, const std::vector<double>& centre, double share) {
  std::vector<double> norms(sample.count);
  for (Index i = 0; i < sample.count; ++i) {
    norms[i] = square_between(sample.row(i), centre.data(), sample.dim);
  }
  const auto cancels = [&](Index i, Index j, double square) {
    return square < share * (norms[i] + norms[j]);
  };
  return share_of_pairs(sample, cancels) >= 1.0 / 1024;
}

double share_beyond(const Sample& sample, double distance) {
  return share_of_pairs(sample,
                        [&](Index, Index, double square) { return square > distance * distance; });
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
