#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace pairsum {

enum class Metric {
  euclidean,
  sqeuclidean,
  cosine,
  manhattan,
  gaussian,
  laplacian,
  matern32,
  matern52
};

/// The dot product, negated. It stands apart because only `nearest` takes it, and no sum does.
inline constexpr Metric kDotProduct{8};

/// `latlon` is a latitude and a longitude in degrees, on a sphere of 6,371 km. `Metric::euclidean`
/// is then the great circle in km. A kernel takes the chord in km, which keeps it positive
/// definite.
enum class Coordinates { cartesian, latlon };

/// `automatic` is f32 for points of at most 32 floating-point bits, and otherwise f64.
enum class Precision { automatic, f64, f32 };

/// Whether each rank holds all points or only its share. `automatic` shards when they do not fit.
enum class Distribution { automatic, replicated, sharded };

struct Progress {
  double pairs_done = 0;  ///< By all ranks, those restored from a checkpoint included.
  double pairs_total = 0;
  double pairs_per_second = 0;
  /// In a solve, whose `pairs_total` is an estimate: the iterations that are done, and the largest
  /// relative residual of a column.
  std::int64_t iterations = 0;
  std::optional<double> residual{};
};

/// How to compute. Every rank passes the same values.
struct Options {
  Metric metric = Metric::euclidean;
  /// For kernels. The default is the median distance of a fixed sample.
  std::optional<double> bandwidth{};
  Precision precision = Precision::automatic;
  /// Compute each distance once and credit it to both of its points, where that applies.
  bool symmetry = true;
  Distribution distribution = Distribution::automatic;
  /// Bytes that one rank may use. With 0 it is what is free.
  std::int64_t memory_limit = 0;
  /// Forces a compute kernel: "direct", "tensor", "mma" or "portable" on a GPU, "direct" or "gram"
  /// on a CPU, or "far-field" on either.
  std::string kernel = "auto";
  /// A file that progress is saved to, and resumed from if it exists.
  std::string checkpoint{};
  double checkpoint_every_seconds = 600;
  /// Called now and then on rank 0, on the calling thread. If a callback throws, its rank has
  /// failed, whatever the kind of the exception. To stop and keep the context, use `should_stop`.
  std::function<void(const Progress&)> on_progress{};
  /// Polled on the calling thread. When it is true on any rank, all of them throw `Stopped`.
  std::function<bool()> should_stop{};
  /// In place of `bandwidth`: one length scale for each feature.
  std::vector<double> bandwidths{};
  Coordinates coordinates = Coordinates::cartesian;
};

}  // namespace pairsum
