#include "core/synthetic.hpp"

#include <cmath>
#include <limits>

namespace pairsum {
namespace {

constexpr std::uint64_t kClusters = 20;
constexpr std::uint64_t kPointsPerCopy = 100;
constexpr Index kCentreSpread = 100;

constexpr unsigned kNormalBits = 21;
constexpr Index kNormalUnit = Index{1} << kNormalBits;

/// A standard normal deviate in units of 1/kNormalUnit, as the sum of twelve uniform ones. That
/// needs no logarithm, whose last bit differs between C libraries.
Index normal(std::uint64_t seed, std::uint64_t counter) {
  constexpr std::uint64_t kMask = kNormalUnit - 1;
  std::uint64_t sum = 0;
  for (std::uint64_t i = 0; i < 4; ++i) {
    const std::uint64_t word = random_word(seed, 4 * counter + i);
    sum += (word & kMask) + (word >> kNormalBits & kMask) + (word >> 2 * kNormalBits & kMask);
  }
  return static_cast<Index>(sum) - 6 * static_cast<Index>(kMask);
}

template <class T>
void uniform_point(std::uint64_t seed, std::uint64_t row, std::span<T> point) {
  constexpr unsigned kDigits = std::numeric_limits<T>::digits;
  constexpr T kUnit = T{1} / static_cast<T>(std::uint64_t{1} << kDigits);
  for (std::size_t k = 0; k < point.size(); ++k) {
    const auto bits =
        static_cast<Index>(random_word(seed, row * point.size() + k) >> (64 - kDigits));
    point[k] = static_cast<T>(bits) * kUnit;
  }
}

template <class T>
void clustered_point(std::uint64_t seed, std::uint64_t row, std::span<T> point) {
  const std::uint64_t copies = random_word(seed, 0);
  const std::uint64_t members = random_word(seed, 1);
  const std::uint64_t centres = random_word(seed, 2);
  const std::uint64_t offsets = random_word(seed, 3);
  while (row > 0 && random_word(copies, 2 * row) % kPointsPerCopy == 0) {
    row = random_word(copies, 2 * row + 1) % row;
  }
  const std::uint64_t cluster = random_word(members, row) % kClusters;
  for (std::size_t k = 0; k < point.size(); ++k) {
    const Index units = kCentreSpread * normal(centres, cluster * point.size() + k) +
                        normal(offsets, row * point.size() + k);
    point[k] = static_cast<T>(static_cast<double>(units) / (kCentreSpread * kNormalUnit));
  }
}

template <class T>
void curve_point(std::uint64_t seed, std::uint64_t row, std::span<T> point) {
  const double t = static_cast<double>(random_word(random_word(seed, 0), row) >> 11U) * 0x1p-53;
  for (std::size_t k = 0; k < point.size(); ++k) {
    const auto noise = static_cast<double>(normal(random_word(seed, 1), row * point.size() + k));
    point[k] =
        static_cast<T>(std::cos(0.1 * static_cast<double>(k + 1) * t) + 1e-3 * noise / kNormalUnit);
  }
}

}  // namespace

template <class T>
void generate(Synthetic kind, std::uint64_t seed, Index dim, std::span<T> points, int threads) {
  const Index rows = dim == 0 ? 0 : std::ssize(points) / dim;
#pragma omp parallel for schedule(static) num_threads(threads > 0 ? threads : 1)
  for (Index row = 0; row < rows; ++row) {
    const std::span<T> point = points.subspan(row * dim, dim);
    if (kind == Synthetic::uniform) {
      uniform_point(seed, row, point);
    } else if (kind == Synthetic::curve) {
      curve_point(seed, row, point);
    } else {
      clustered_point(seed, row, point);
    }
  }
}

template void generate(Synthetic, std::uint64_t, Index, std::span<float>, int);
template void generate(Synthetic, std::uint64_t, Index, std::span<double>, int);

}  // namespace pairsum
