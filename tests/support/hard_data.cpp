#include "support/hard_data.hpp"

#include <cmath>

#include "core/synthetic.hpp"

namespace pairsum::test {
namespace {

Table generated(Synthetic kind, Index rows, Index columns, std::uint64_t seed) {
  Table table{rows, columns, std::vector<double>(rows * columns)};
  generate<double>(kind, seed, columns, table.values);
  return table;
}

/// Coordinate (i, k), made from uniform values and from the rows before i.
double coordinate(Data kind, const Table& uniform, const Table& done, Index i, Index k) {
  const double u = uniform(i, k);
  const double of_point = uniform(i, 0);
  switch (kind) {
    case Data::offset:
      return u + 1000;
    case Data::grouped:
      return uniform(i / 150, k) + u / 300;
    case Data::duplicated: {
      const auto earlier = static_cast<Index>(of_point * static_cast<double>(i));
      if (i % 3 == 0) return u;
      return done(earlier, k) + (i % 3 == 1 ? 0 : (u - 0.5) * std::pow(10, -(i % 29) / 4.0));
    }
    case Data::outlier:
      return i == uniform.rows / 3 ? 1e6 : u;
    case Data::tiny:
      return u * 1e-30;
    case Data::huge:
      return u * 1e30;
    case Data::uneven:
      return u * std::pow(10, 4 - k % 9);
    case Data::correlated:
      return of_point * (1 + uniform(0, k)) + u / 100;
    case Data::constant:
      return of_point;
    case Data::drifting:
      return (i % 2 == 0 ? 0.84527449685636036 : 0.10887879792853106) * (i % 5 < 2    ? -1
                                                                         : i % 5 == 2 ? 0
                                                                                      : 1);
    case Data::sparse:
      return u < 0.05 && i % 17 != 5 ? u * 20 : 0;
    case Data::binary:
      return u < 0.3 ? 1 : 0;
    case Data::identical:
      return uniform(0, k);
    case Data::curve:
      return std::cos(0.1 * static_cast<double>((k + 1) * i) / static_cast<double>(uniform.rows)) +
             u / 1e4;
    case Data::surface: {
      const Index line = i / 40;
      const double a = (static_cast<double>(line) + of_point) / 40;
      const double b = (static_cast<double>(i % 40) + uniform(uniform.rows - 1 - i, 0)) / 40;
      return std::sin(a * static_cast<double>(1 + k % 3) + b * static_cast<double>(k % 5) +
                      uniform(0, k));
    }
    case Data::nested:
      return uniform(i / 400, k) + uniform(i / 90, k) / 1e2 + uniform(i / 11, k) / 1e4 + u / 1e6;
    case Data::heavy_tailed:
      return (u - 0.5) / (uniform(uniform.rows - 1 - i, 0) + 1e-9);
    case Data::far_outliers:
      if (i == uniform.rows / 4) return 1e12 * u;
      return i == uniform.rows / 2 + 1 ? -1e17 : u;
    default:
      return u;
  }
}

}  // namespace

std::string_view data_name(Data kind) {
  constexpr std::array<std::string_view, kAllData.size()> kNames{
      "uniform",   "offset", "clustered",  "grouped",  "duplicated",   "outlier",     "tiny",
      "huge",      "uneven", "correlated", "constant", "drifting",     "sparse",      "binary",
      "identical", "curve",  "surface",    "nested",   "heavy_tailed", "far_outliers"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Table make_points(Data kind, Index rows, Index dim, std::uint64_t seed) {
  if (kind == Data::clustered) return generated(Synthetic::clusters, rows, dim, seed);
  const Table uniform = generated(Synthetic::uniform, rows, dim, seed);
  Table points = uniform;
  for (Index i = 0; i < rows; ++i) {
    for (Index k = 0; k < dim; ++k) points(i, k) = coordinate(kind, uniform, points, i, k);
  }
  return points;
}

Table make_alpha(Index rows, Index columns, std::uint64_t seed) {
  Table alpha = generated(Synthetic::uniform, rows, columns, ~seed);
  for (double& value : alpha.values) value = 2 * value - 1;
  return alpha;
}

}  // namespace pairsum::test
