#pragma once

#include <string>
#include <vector>

#include "pairsum/analysis.hpp"
#include "pairsum/cluster.hpp"

namespace pairsum::cli {

/// The silhouette plot as SVG, of bounded size for any number of points and clusters. `codes` gives
/// each point's place in `result.groups` and in `names`.
std::string silhouette_svg(const Silhouette& result, Labels codes,
                           const std::vector<std::string>& names);

/// A band for each labeling, with the silhouettes of all its points.
std::string labelings_svg(const std::vector<Silhouette>& results,
                          const std::vector<std::string>& names);

/// A box for each branch: as wide as it has points, over the distances at which it lasts.
/// `highest` is the height of the last merge.
std::string condensed_tree_svg(const Clustering& result, double highest);

}  // namespace pairsum::cli
