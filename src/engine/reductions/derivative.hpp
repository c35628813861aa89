// Each metric's derivative, as the kernels take it.
#pragma once

#include <cmath>

#include "core/formula.hpp"

namespace pairsum::engine {

/// The derivative by a kernel's coordinates is factor·w·(t - x). Each w·r is at most the largest
/// entry, so weights that suit the accumulator for y suit it for the gradient.
struct Derivative {
  Slope<double> slope{};
  double factor = 1;
};

inline Derivative derivative_of(const Formula<double>& formula, double largest_entry) {
  if (formula.term == Term::absolute) return {{.constant = largest_entry}, 1 / largest_entry};
  if (formula.profile == Profile::sum) return {{.constant = 1}, 2};
  if (!formula.decays()) return {{.inverse = largest_entry}, 1 / largest_entry};
  const double rate = formula.rate;
  if (!formula.takes_root()) return {{.constant = std::sqrt(rate)}, -2 * std::sqrt(rate)};
  return {{1 - formula.linear, rate * (formula.linear - 2 * formula.quadratic),
           rate * formula.quadratic},
          -rate};
}

}  // namespace pairsum::engine
