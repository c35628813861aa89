// Statistics that are products with D.
//
// Every call is collective and returns the same result on every rank. Rank 0's points and labels
// count, and the other ranks may pass `MatrixView{}` and `Labels{}`; all pass the same options.
// With local points, each rank gives its own rows' labels and gets its own rows' samples.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pairsum/context.hpp"
#include "pairsum/error.hpp"
#include "pairsum/export.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"
#include "pairsum/points.hpp"
#include "pairsum/report.hpp"

namespace pairsum {

/// One value for each point, in host memory. Points with equal values form a group.
using Labels = std::span<const std::int64_t>;

struct Groups {
  std::vector<std::int64_t> labels{};  ///< Rising. Results by group follow this order.
  std::vector<std::int64_t> sizes{};
};

struct Silhouette {
  double score = 0;               ///< The mean of `samples`.
  std::vector<double> samples{};  ///< For each point, in the input's order.
  Groups groups{};
  std::vector<double> group_scores{};
  Report report{};
  /// The rest is for `SilhouetteOptions::within`. A part that has one cluster, or no two points in
  /// any, has NaN for its score and its samples, and counts for no mean.
  Groups parts{};
  std::vector<double> part_scores{};
  /// The mean over the parts of their points' mean of 1 - |silhouette|.
  std::optional<double> mixing{};
};

/// The exact silhouette, with scikit-learn's conventions: there are 2 to N-1 groups, and a point
/// alone in its group scores 0. It takes a distance, not a kernel.
PAIRSUM_API Silhouette silhouette(const Context& context, const MatrixView& points, Labels labels,
                                  const Options& options = {});

/// What a point's distance to its own cluster is compared with.
enum class Between {
  nearest,  ///< Its least mean distance to another cluster.
  others    ///< Its mean distance to all points of other clusters.
};

struct SilhouetteOptions {
  /// Unless this is empty, each of its groups is a *part*, whose points meet no others.
  Labels within{};
  Between between = Between::nearest;
};

/// The silhouette of each labeling. The points are sent to the devices once, and all results have
/// the report of the whole call.
PAIRSUM_API std::vector<Silhouette> silhouettes(const Context& context, const MatrixView& points,
                                                std::span<const Labels> labelings,
                                                const SilhouetteOptions& kind = {},
                                                const Options& options = {});

/// How p-values are adjusted for the number of comparisons.
enum class Correction { benjamini_hochberg, holm_sidak };

struct EnergyOptions {
  /// Means within a sample divide by n(n-1) and leave out the diagonal, instead of dividing by n².
  bool unbiased = false;
  /// The size of the permutation test. With 0 there is none.
  std::int64_t permutations = 0;
  std::uint64_t seed = 0;
  /// For groups: compare each with the one that has this label, instead of with every other.
  std::optional<std::int64_t> control{};
  Correction correction = Correction::benjamini_hochberg;
};

/// Two samples A and B, compared.
struct Comparison {
  std::int64_t first = 0;  ///< A's place in `Energy::groups`. It is the control, if there is one.
  std::int64_t second = 0;
  /// 2·mean D(A,B) - mean D(A,A) - mean D(B,B). Under a kernel it is the squared MMD, which has the
  /// opposite signs.
  double statistic = 0;
  /// The biased statistic times |A||B| / (|A| + |B|), as R's `energy::edist` gives it.
  double edist = 0;
  std::optional<double> p_value{};  ///< (1 + count) / (1 + permutations).
  std::optional<double> q_value{};  ///< Adjusted over the comparisons of this call.
};

struct Energy {
  Groups groups{};                        ///< Two samples have the labels 0 and 1.
  std::vector<Comparison> comparisons{};  ///< Ordered by `first`, then by `second`.
  Report report{};
};

/// The energy distance of two samples: one comparison.
PAIRSUM_API Energy energy(const Context& context, const MatrixView& a, const MatrixView& b,
                          const EnergyOptions& test = {}, const Options& options = {});

/// The energy distance of every two groups, or of every group and a control. Under a kernel, all
/// comparisons share one bandwidth.
PAIRSUM_API Energy energy(const Context& context, const MatrixView& points, Labels labels,
                          const EnergyOptions& test = {}, const Options& options = {});

struct Medoids {
  Groups groups{};                      ///< Without labels, one group with the label 0.
  std::vector<std::int64_t> indices{};  ///< Each group's medoid, as a row of the points.
  std::vector<double> sums{};           ///< Σ D from each medoid to the points of its group.
  Report report{};
};

/// The point with the least sum of distances to its group, or under a kernel the largest sum. Ties
/// go to the lowest row. With empty labels, all points are one group.
PAIRSUM_API Medoids medoid(const Context& context, const MatrixView& points, Labels labels = {},
                           const Options& options = {});

}  // namespace pairsum
