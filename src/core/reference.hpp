// The oracle: every metric from its textbook definition, in extended precision. It shares no
// arithmetic with the compute kernels, so that it can judge them.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/host_device.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"

namespace pairsum {

/// All views are of host memory.
struct ReferenceProblem {
  MatrixView points{};
  std::optional<MatrixView> targets{};  ///< The points, if absent.
  Metric metric = Metric::euclidean;
  double bandwidth = 1;
  /// With f32, coordinates are first rounded to 24 significant bits.
  Precision precision = Precision::f64;
  /// The rows of `points` to sum over; all of them, if empty.
  std::span<const Index> sources{};
  int threads = 1;
  /// One for each feature, in place of `bandwidth`.
  std::span<const double> bandwidths{};
  /// Places are first turned into vectors, as the precision holds them.
  Coordinates coordinates = Coordinates::cartesian;
};

/// What a result may be off by because it underflows float64: f32's tolerance of the smallest
/// normal number.
inline constexpr double kUnderflowError = 1e-5 * 0x1p-1022;

/// An exact value, and what the promised tolerance is relative to.
struct Exact {
  long double value = 0;
  /// Σ |alpha|·D. For a kernel K, D stands for K·(1 + |ln K|); for cosine it stands for 1.
  long double scale = 0;

  /// The error of `result` beyond `rounding`, over the scale: the promise is that this is at most
  /// `tolerance(precision)`. Infinite for a NaN, or for any error where the scale is 0.
  [[nodiscard]] double error_of(double result, double rounding = kUnderflowError) const;
};

/// The vector that stands for a place on the Earth in sums.
std::array<double, 3> held_place(double latitude, double longitude, Precision precision);

/// y = D·alpha at the targets `rows`, as [row][column of alpha]. Alpha has a row for each point,
/// and is one column of ones if its data is null. The result does not depend on the threads.
std::vector<Exact> reference_sums(const ReferenceProblem& problem, const MatrixView& alpha,
                                  std::span<const Index> rows);

/// All of D, as [target][source]. For small problems.
std::vector<Exact> reference_matrix(const ReferenceProblem& problem);

}  // namespace pairsum
