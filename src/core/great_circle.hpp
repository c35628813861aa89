// Distances on the Earth. Each processor's own sine rounds in its own way, so these are series of
// operations that are rounded one by one, and give the same bits everywhere.
#pragma once

#include <cmath>

#include "core/host_device.hpp"

namespace pairsum {

inline constexpr double kEarthRadius = 6371;
inline constexpr double kRadiansPerDegree = 3.14159265358979323846 / 180;

PAIRSUM_HD double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;  // The host's code is compiled with -ffp-contract=off.
#endif
}

/// How far an angle is from the nearest multiple of a `period`. Most need no slow division.
PAIRSUM_HD double folded(double degrees, double period) {
  return fabs(fabs(degrees) <= period / 2 ? degrees : remainder(degrees, period));
}

/// Of any angle, without its sign.
PAIRSUM_HD double sine_of_degrees(double degrees) {
  const double angle = unfused_product(folded(degrees, 180), kRadiansPerDegree);
  double sum = 1;
  PAIRSUM_UNROLL
  for (int n = 22; n > 0; n -= 2)
    sum = 1 - unfused_product(angle * angle * (1.0 / (n * (n + 1))), sum);
  return angle * sum;
}

/// From the centre of the Earth, in km.
struct PlaceVector {
  double at[3];
};

PAIRSUM_HD PlaceVector vector_of_place(double latitude, double longitude) {
  const auto sine = [](double degrees) { return copysign(sine_of_degrees(degrees), degrees); };
  const double east = remainder(longitude, 360.0);
  const double ring = kEarthRadius * sine(90 - fabs(latitude));
  return {{ring * sine(90 - fabs(east)), ring * sine(east), kEarthRadius * sine(latitude)}};
}

/// In km. The haversines of the angle and of its supplement are both sums without cancellation, so
/// it is as accurate between antipodes as between neighbours.
PAIRSUM_HD double great_circle(double latitude, double other_latitude, double longitude_between) {
  const double cosines =
      sine_of_degrees(90 - fabs(latitude)) * sine_of_degrees(90 - fabs(other_latitude));
  const auto root = [&](double north, double east) {
    const double a = sine_of_degrees(north / 2);
    const double b = sine_of_degrees(east / 2);
    return sqrt(unfused_product(a, a) + unfused_product(cosines, b * b));
  };
  const double east = folded(longitude_between, 360);
  // The tangent of a quarter of the angle, and then of an eighth and a sixteenth.
  double tangent =
      root(latitude - other_latitude, east) / (1 + root(latitude + other_latitude, 180 - east));
  for (int i = 0; i < 2; ++i) tangent /= 1 + sqrt(1 + unfused_product(tangent, tangent));
  double sum = 0;
  PAIRSUM_UNROLL
  for (int n = 23; n > 0; n -= 2) sum = 1.0 / n - unfused_product(tangent * tangent, sum);
  return 16 * kEarthRadius * tangent * sum;
}

}  // namespace pairsum
