// Seeded point sets on which fast distance formulas go wrong.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/host_device.hpp"
#include "pairsum/matrix.hpp"

namespace pairsum::test {

/// A dense row-major matrix.
struct Table {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> values{};

  double& operator()(Index row, Index column) { return values[row * columns + column]; }
  double operator()(Index row, Index column) const { return values[row * columns + column]; }
  [[nodiscard]] MatrixView view() const { return matrix_view(values.data(), rows, columns); }
};

enum class Data : std::uint8_t {
  uniform,
  offset,      ///< Uniform, plus 1,000.
  clustered,   ///< Tight clusters in shuffled order.
  grouped,     ///< Tight clusters in runs of 150 points, so that whole tiles cancel.
  duplicated,  ///< A third are copies, and another third lie at 1e-7 to 1 from an earlier point.
  outlier,     ///< Uniform, with one point at 1e6.
  tiny,        ///< Scaled by 1e-30.
  huge,        ///< Scaled by 1e30.
  uneven,      ///< Features whose scales span 1e-4 to 1e4.
  correlated,  ///< One common factor and a little noise.
  constant,    ///< All of a point's features are equal, so rounding errors do not average out.
  drifting,    ///< The same, with five values whose long sums drift the furthest.
  sparse,      ///< Mostly zeros, and some zero vectors.
  binary,
  identical,
  curve,         ///< Along a noisy curve, in its order.
  surface,       ///< On a curved sheet, row by row of a jittered grid.
  nested,        ///< Clusters within clusters, at four scales from 1 to 1e-6.
  heavy_tailed,  ///< Radii whose density falls as 1/r².
  far_outliers   ///< Uniform, with two points at 1e12 and -1e17.
};

inline constexpr std::array kAllData{
    Data::uniform,  Data::offset,   Data::clustered, Data::grouped,      Data::duplicated,
    Data::outlier,  Data::tiny,     Data::huge,      Data::uneven,       Data::correlated,
    Data::constant, Data::drifting, Data::sparse,    Data::binary,       Data::identical,
    Data::curve,    Data::surface,  Data::nested,    Data::heavy_tailed, Data::far_outliers};

std::string_view data_name(Data kind);

Table make_points(Data kind, Index rows, Index dim, std::uint64_t seed = 1);

/// Uniform in [-1, 1).
Table make_alpha(Index rows, Index columns, std::uint64_t seed = 2);

}  // namespace pairsum::test
