#include "core/double_double.hpp"

#include <array>

namespace pairsum {
namespace {

constexpr int kLargestArgument = 600;
constexpr int kSteps = 512;

/// e⁻ᵃ by its series, for 0 ≤ a ≤ 1. The terms of eᵃ do not cancel.
DoubleDouble by_series(double a) {
  DoubleDouble sum = 1;
  for (int n = 25; n > 0; --n) sum = 1 + sum * a / n;
  return 1 / sum;
}

struct Powers {
  std::array<DoubleDouble, kLargestArgument> whole;  ///< e⁻ⁿ
  std::array<DoubleDouble, kSteps> fraction;         ///< e^(-n / kSteps)

  Powers() {
    const DoubleDouble factor = 1 / by_series(1);
    whole[0] = 1;
    for (int n = 1; n < kLargestArgument; ++n) whole[n] = whole[n - 1] / factor;
    for (int n = 0; n < kSteps; ++n) fraction[n] = by_series(1.0 * n / kSteps);
  }
};

}  // namespace

DoubleDouble exp_negative(DoubleDouble a) {
  static const Powers powers;
  if (!(double(a) >= 0)) return NAN;
  if (double(a) >= kLargestArgument) return 0;
  const auto steps = static_cast<int>(double(a) * kSteps);
  // The rest is under 2⁻⁹, so the series needs only double from its square on.
  const DoubleDouble rest = a - 1.0 * steps / kSteps;
  const auto r = double(rest);
  const double tail = r * r * (0.5 - r * (1.0 / 6 - r * (1.0 / 24 - r * (1.0 / 120 - r / 720))));
  return powers.whole[steps / kSteps] * powers.fraction[steps % kSteps] * (1 - rest + tail);
}

}  // namespace pairsum
