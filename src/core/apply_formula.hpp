// The body of core/formula.hpp. It has no include guard and opens no namespace, because the CPU
// back end compiles it once more for each instruction set.

/// Turns sums s into entries of D, in place. `Math` supplies splat, sqrt, min, mul, fma and
/// exp_negative (e^-a) for `V`, which is a scalar or a SIMD vector of T.
template <class Math, class T, class V, int Count>
PAIRSUM_HD void apply_formula(const Formula<T>& formula, V (&values)[Count]) {
  if (formula.takes_root()) {
    PAIRSUM_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = Math::sqrt(values[i]);
  }
  if (!formula.decays()) return;
  PAIRSUM_UNROLL
  for (int i = 0; i < Count; ++i) {
    const V a =
        Math::min(Math::mul(values[i], Math::splat(formula.rate)), Math::splat(kLargestDecay<T>));
    const V slope = Math::fma(a, Math::splat(formula.quadratic), Math::splat(formula.linear));
    values[i] = Math::mul(Math::fma(a, slope, Math::splat(T(1))), Math::exp_negative(a));
  }
}
