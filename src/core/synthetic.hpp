// Generated points for benchmarks and tests. A coordinate is an integer function of the seed, its
// row and its column, so the values are the same on every platform and for any number of threads.
#pragma once

#include <cstdint>
#include <span>

#include "core/arithmetic.hpp"

namespace pairsum {

enum class Synthetic : std::uint8_t {
  uniform,  ///< In [0, 1).
  /// 20 Gaussian clusters in shuffled order, each with a spread 1/100 of that of their centres.
  /// One point in 100 is a copy of an earlier one.
  clusters,
  /// Feature f = 1, 2, ... is cos(0.1·f·t) plus noise of 1e-3, for a t that is uniform in [0, 1).
  /// Its last bits depend on the C library.
  curve
};

/// The `counter`th of a seed's random words: SplitMix64, started from the mixed seed.
constexpr std::uint64_t random_word(std::uint64_t seed, std::uint64_t counter) {
  constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;
  return scramble(scramble(seed + kStep) + (counter + 1) * kStep);
}

/// Fills `points`, a dense row-major array of `dim` columns. T is float or double.
template <class T>
void generate(Synthetic kind, std::uint64_t seed, Index dim, std::span<T> points, int threads = 1);

}  // namespace pairsum
