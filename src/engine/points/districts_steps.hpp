// The steps that compare points with the centres of the districts. They work in float32, on offsets
// from an origin. A point's *score* for a centre is its squared distance, less its own norm.
#pragma once

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

struct Centres {
  static constexpr int kRun = 16;
  struct alignas(16) Run {
    float at[kRun];
  };

  Index count = 0;  ///< A multiple of `kRun`.
  Index dim = 0;
  Reals origin{};
  Run* offsets = nullptr;  ///< [run of centres][feature]
  float* norms = nullptr;

  [[nodiscard]] PAIRSUM_HD float& offset(Index centre, Index feature) const {
    return offsets[centre / kRun * dim + feature].at[centre % kRun];
  }
};

/// Whole panels of points and their districts. An index is `kAtOnce` points of one panel.
struct Residents {
  static constexpr int kAtOnce = 4;
  static constexpr Index kApart = kPanel / kAtOnce;

  Centres centres{};
  Reals exact{};
  Index count = 0;
  std::int32_t* districts = nullptr;

  [[nodiscard]] Index indices() const { return round_up(count, kPanel) / kAtOnce; }
  [[nodiscard]] PAIRSUM_HD static Index point(Index i, int p) {
    return i / kApart * kPanel + i % kApart + p * kApart;
  }
  [[nodiscard]] PAIRSUM_HD float offset(Index point, Index feature) const {
    return static_cast<float>(exact[exact_offset(point, feature, centres.dim)] -
                              centres.origin[feature]);
  }

  /// Calls `visit(p, centre, score)` for each of the index's points and each centre.
  template <class Visit>
  PAIRSUM_HD void score(Index i, Visit visit) const {
    for (Index first = 0; first < centres.count; first += Centres::kRun) {
      float dots[kAtOnce][Centres::kRun] = {};
      exact.single ? add_dots<float>(dots, i, first) : add_dots<double>(dots, i, first);
      PAIRSUM_UNROLL
      for (int p = 0; p < kAtOnce; ++p) {
        PAIRSUM_UNROLL
        for (int c = 0; c < Centres::kRun; ++c)
          visit(p, first + c, centres.norms[first + c] - 2 * dots[p][c]);
      }
    }
  }

  /// The same with a lower bound on the *excess*: by how much the point's squared distance to that
  /// centre exceeds the one to its own.
  template <class Visit>
  PAIRSUM_HD void compare(Index i, Visit visit) const {
    // A score is off by less than this share of the point's and the centre's norms.
    const float rounding = 2.2F * static_cast<float>(centres.dim + 8) * 0x1p-24F;
    float own[kAtOnce];
    PAIRSUM_UNROLL
    for (int p = 0; p < kAtOnce; ++p) {
      const Index centre = districts[point(i, p)];
      float dot = 0;
      float norm = centres.norms[centre];
      for (Index f = 0; f < centres.dim; ++f) {
        const float u = offset(point(i, p), f);
        dot += u * centres.offset(centre, f);
        norm += u * u;
      }
      own[p] = centres.norms[centre] - 2 * dot + rounding * norm + 0x1p-100F;
    }
    score(i, [&](int p, Index centre, float value) {
      visit(p, centre, value - rounding * centres.norms[centre] - own[p]);
    });
  }

 private:
  template <class T>
  PAIRSUM_HD void add_dots(float (&dots)[kAtOnce][Centres::kRun], Index i, Index first) const {
    const T* x = static_cast<const T*>(exact.data) + exact_offset(point(i, 0), 0, centres.dim);
    const Centres::Run* runs = centres.offsets + first / Centres::kRun * centres.dim;
    for (Index f = 0; f < centres.dim; ++f, x += kPanel) {
      const Centres::Run run = runs[f];
      PAIRSUM_UNROLL
      for (int p = 0; p < kAtOnce; ++p) {
        const auto u =
            static_cast<float>(x[p * kApart] - static_cast<const T*>(centres.origin.data)[f]);
        PAIRSUM_LANES
        for (int c = 0; c < Centres::kRun; ++c) dots[p][c] += u * run.at[c];
      }
    }
  }
};

/// Gives each point the district of its nearest centre.
struct AssignDistricts : Residents {
  static constexpr bool kHeavy = true;

  PAIRSUM_HD void operator()(Index i) const {
    float least[kAtOnce] = {INFINITY, INFINITY, INFINITY, INFINITY};
    std::int32_t nearest[kAtOnce] = {};
    score(i, [&](int p, Index centre, float value) {
      nearest[p] = value < least[p] ? static_cast<std::int32_t>(centre) : nearest[p];
      least[p] = value < least[p] ? value : least[p];
    });
    PAIRSUM_UNROLL
    for (int p = 0; p < kAtOnce; ++p) districts[point(i, p)] = nearest[p];
  }
};
PAIRSUM_STEP(AssignDistricts);

/// Moves each centre to the mean of its members, if it has any. An index is a feature of a centre.
struct MoveCentres {
  Residents sample{};
  const Row* members = nullptr;   ///< Sorted by district.
  const Index* starts = nullptr;  ///< Of each district's members, and their end.

  [[nodiscard]] Index indices() const { return sample.centres.count * sample.centres.dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index centre = i / sample.centres.dim;
    const Index feature = i % sample.centres.dim;
    const Range own{starts[centre], starts[centre + 1]};
    double sum = 0;
    for (Index m = own.begin; m < own.end; ++m) sum += sample.offset(members[m], feature);
    if (own.size() == 0) return;
    sample.centres.offset(centre, feature) =
        static_cast<float>(sum / static_cast<double>(own.size()));
  }
};
PAIRSUM_STEP(MoveCentres);

/// An index is a centre.
struct MeasureCentres {
  Centres centres{};

  [[nodiscard]] Index indices() const { return centres.count; }

  PAIRSUM_HD void operator()(Index centre) const {
    double norm = 0;
    for (Index f = 0; f < centres.dim; ++f)
      norm += double{centres.offset(centre, f)} * centres.offset(centre, f);
    centres.norms[centre] = static_cast<float>(norm);
  }
};
PAIRSUM_STEP(MeasureCentres);

}  // namespace pairsum
