#include "analysis/q_values.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/host_device.hpp"

namespace pairsum::analysis {

std::vector<double> q_values(std::span<const double> p_values, Correction correction) {
  const Index count = std::ssize(p_values);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return p_values[a] < p_values[b]; });
  std::vector<double> result(count);
  if (correction == Correction::holm_sidak) {
    double most = 0;
    for (Index place = 0; place < count; ++place) {
      const auto left = static_cast<double>(count - place);
      most = std::max(most, -std::expm1(left * std::log1p(-p_values[order[place]])));
      result[order[place]] = most;
    }
    return result;
  }
  double least = 1;
  for (Index place = count; place > 0; --place) {
    const Index test = order[place - 1];
    least =
        std::min(least, p_values[test] * (static_cast<double>(count) / static_cast<double>(place)));
    result[test] = least;
  }
  return result;
}

}  // namespace pairsum::analysis
