// Labels, turned into what the engine wants and shared with every rank.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "comm/collectives.hpp"
#include "pairsum/analysis.hpp"

namespace pairsum::analysis {

struct Grouping {
  Groups groups{};
  std::vector<std::int32_t> codes{};  ///< For each point, its group's place in `groups`.

  [[nodiscard]] Index count() const { return std::ssize(groups.labels); }
  /// Each group's rows, rising.
  [[nodiscard]] std::vector<std::vector<Index>> members() const;
  /// The codes as one of a job's inputs.
  [[nodiscard]] MatrixView view() const;
};

Grouping group_by(Labels labels);

/// Collective: rank 0's grouping, once it is known to fit rank 0's points.
Grouping share_grouping(comm::Group& group, const MatrixView& points, Labels labels);

/// Collective: replaces `values` with rank 0's.
template <class T>
void share(comm::Group& group, std::vector<T>& values, std::string_view what) {
  Index count = std::ssize(values);
  group.broadcast(&count, sizeof count, 0, what);
  values.resize(count);
  group.broadcast(values.data(), count * Index{sizeof(T)}, 0, what);
}

}  // namespace pairsum::analysis
