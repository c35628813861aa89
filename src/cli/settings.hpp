// The flags that several commands share, and the library's options that they stand for.
#pragma once

#include <string_view>
#include <vector>

#include "cli/arguments.hpp"
#include "io/read.hpp"
#include "pairsum/context.hpp"
#include "pairsum/options.hpp"

namespace pairsum::cli {

inline constexpr Flag kVerifyFlag{"verify", "",
                                  "Recompute sampled rows with the plain reference, and report the "
                                  "worst error"};
inline constexpr Flag kLabelsFlag{"labels", "FILE", "One label for each point: integers or text"};
inline constexpr Flag kCoordinatesFlag{
    "coordinates", "cartesian|latlon",
    "latlon is latitude and longitude in degrees, by name or in "
    "that order; euclidean is then the great circle in km, and a kernel takes the chord"};
inline constexpr Flag kDropFlag{
    "drop-unlabelled", "", "Leave out points whose label is missing, instead of refusing them"};

/// The metrics that a command takes.
enum class Metrics { all, distances, distances_and_dot, kernels };

/// Those that every command takes. One with flags of its own also gets those for reading its
/// points.
std::vector<FlagGroup> with_common_flags(std::vector<Flag> own);
/// The same for a command that computes a result from files.
std::vector<FlagGroup> with_file_flags(std::vector<Flag> own, Metrics metrics = Metrics::all);

/// Without callbacks.
ContextOptions context_options_of(const Arguments& arguments);
Options options_of(const Arguments& arguments);
io::Request request_of(const Arguments& arguments);

/// As the flags spell them.
std::string_view name_of(Backend backend);
std::string_view name_of(Precision precision);
std::string_view name_of(Distribution distribution);

}  // namespace pairsum::cli
