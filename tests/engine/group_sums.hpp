// The passes over an engine's groups, one after another in one job.
#pragma once

#include "analysis/labels/by_moments.hpp"

namespace pairsum::test {

/// As `Problem::groups` takes them.
inline std::span<const std::int32_t> from_first_rank(const Context& context,
                                                     const std::vector<std::int32_t>& labels) {
  return std::span(labels).first(context.rank() == 0 ? labels.size() : 0);
}

struct GroupDistances {
  std::vector<double> own_sum;
  std::vector<double> nearest_mean;
};

struct GroupTotals {
  std::vector<double> against;
  std::vector<double> within;
};

class GroupSums {
 public:
  GroupSums(engine::Job& job, engine::Engine& driver)
      : job_(job.state()), points_(driver.prepared()), pace_(*points_.runtime->device) {}

  GroupDistances distances() {
    const analysis::LabelResults values =
        analysis::silhouette_terms(job_, points_, pace_, Between::nearest);
    return {whole(values[0]), whole(values[1])};
  }
  std::vector<double> own_sums() { return whole(sums_over(std::nullopt).run(pace_)[0]); }
  std::vector<double> pair_sums() {
    return analysis::LabelPairTotals::of_all(job_, points_, pace_);
  }
  GroupTotals totals(Index chosen) {
    return {sums_over(chosen).totals(pace_), sums_over(std::nullopt).totals(pace_)};
  }

 private:
  std::vector<double> whole(const std::vector<double>& own) {
    return joined(*points_.runtime, points_.sources(), own);
  }

  analysis::PointSums sums_over(std::optional<Index> chosen) {
    return {job_, points_, points_.pairs(), chosen};
  }

  engine::Job::State& job_;
  engine::PreparedPoints& points_;
  engine::Pace pace_;
};

}  // namespace pairsum::test
