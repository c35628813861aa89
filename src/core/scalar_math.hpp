// What `apply_formula` needs for plain doubles, in a step of either back end.
#pragma once

#include <cmath>

#include "core/host_device.hpp"

namespace pairsum {

struct ScalarMath {
  PAIRSUM_HD static double splat(double a) { return a; }
  PAIRSUM_HD static double sqrt(double a) { return ::sqrt(a); }
  PAIRSUM_HD static double inverse_root(double a) { return 1 / ::sqrt(a); }
  PAIRSUM_HD static double min(double a, double b) { return a < b ? a : b; }
  PAIRSUM_HD static double mul(double a, double b) { return a * b; }
  PAIRSUM_HD static double fma(double a, double b, double c) { return a * b + c; }
  PAIRSUM_HD static double exp_negative(double a) { return ::exp(-a); }
};

}  // namespace pairsum
