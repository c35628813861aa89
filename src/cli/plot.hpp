#pragma once

#include <string>
#include <vector>

#include "pairsum/analysis.hpp"

namespace pairsum::cli {

/// The silhouette plot as SVG, of bounded size for any number of points and clusters. `codes` gives
/// each point's place in `result.groups` and in `names`.
std::string silhouette_svg(const Silhouette& result, Labels codes,
                           const std::vector<std::string>& names);

/// A band for each labeling, with the silhouettes of all its points.
std::string labelings_svg(const std::vector<Silhouette>& results,
                          const std::vector<std::string>& names);

}  // namespace pairsum::cli
