// The steps of planes.hpp.
#pragma once

#include "engine/points/districts_steps.hpp"

namespace pairsum {

/// What parts the targets of one district from the sources of another.
struct Border {
  float excess;  ///< The least that those sources have for the targets' centre.
  float span;    ///< Twice the distance between the centres, rounded up.
};

/// An index is as in `Residents`.
struct FindLeastExcesses : Residents {
  static constexpr bool kHeavy = true;

  std::uint64_t* least = nullptr;  ///< Complements of keys, as [sources' district][centre].

  PAIRSUM_HD void operator()(Index i) const {
    std::uint64_t* lines[kAtOnce];
    PAIRSUM_UNROLL
    for (int p = 0; p < kAtOnce; ++p) lines[p] = least + districts[point(i, p)] * centres.count;
    compare(i, [&](int p, Index centre, float excess) {
      atomic_max(lines[p] + centre, ~key_of(excess));
    });
  }
};
PAIRSUM_STEP(FindLeastExcesses);

/// An index is a pair of districts.
struct DrawBorders {
  Centres centres{};
  const std::uint64_t* least = nullptr;
  Border* borders = nullptr;  ///< [targets' district][sources']

  [[nodiscard]] Index indices() const { return centres.count * centres.count; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index own = i / centres.count;
    const Index other = i % centres.count;
    double square = 0;
    for (Index f = 0; f < centres.dim; ++f) {
      const double difference = double{centres.offset(own, f)} - centres.offset(other, f);
      square += difference * difference;
    }
    const std::uint64_t key = least[other * centres.count + own];
    borders[i] = {key == 0 ? INFINITY : static_cast<float>(from_key(~key)),
                  static_cast<float>(2.0001 * sqrt(square)) + 0x1p-60F};
  }
};
PAIRSUM_STEP(DrawBorders);

/// Sets a band's bit for each district that one of its targets reaches.
struct MarkDistricts : Residents {
  static constexpr bool kHeavy = true;

  const Border* borders = nullptr;
  const float* limits = nullptr;
  bool squares = false;  ///< Whether the limits are those of squares.
  Index band = 0;
  std::uint64_t* marks = nullptr;  ///< [band][64 districts]

  PAIRSUM_HD void operator()(Index i) const {
    float reaches[kAtOnce];
    const Border* lines[kAtOnce];
    bool any = false;
    PAIRSUM_UNROLL
    for (int p = 0; p < kAtOnce; ++p) {
      const float limit = point(i, p) < count ? limits[point(i, p)] : -1;
      reaches[p] = limit < 0 ? -INFINITY : squares ? sqrtf(limit) : limit;
      lines[p] = borders + districts[point(i, p)] * centres.count;
      any = any || limit >= 0;
    }
    if (!any) return;
    std::uint64_t* own = marks + point(i, 0) / band * ceil_div(centres.count, 64);
    std::uint64_t word = 0;
    compare(i, [&](int p, Index centre, float excess) {
      const Border border = lines[p][centre];
      if (!(excess + border.excess > border.span * reaches[p]))
        word |= std::uint64_t{1} << centre % 64;
      if (p + 1 < kAtOnce || (centre + 1) % Centres::kRun != 0) return;
      atomic_or(own + centre / 64, word);
      word = 0;
    });
  }
};
PAIRSUM_STEP(MarkDistricts);

}  // namespace pairsum
