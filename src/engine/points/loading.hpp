// Brings the input's points to the devices, and checks them there.
#pragma once

#include <span>
#include <vector>

#include "engine/points/point_set.hpp"
#include "pairsum/report.hpp"

namespace pairsum::engine {

/// Each feature's least and greatest value.
struct Box {
  std::vector<double> low{};
  std::vector<double> high{};
  std::vector<double> least{};  ///< In size, of those that are not 0.

  void join(const Box& other);
};

/// Collective. Fills each set's `exact` from its view, in the input's order. Refuses values that
/// are not finite, and fails unless every copy matches what was read. Returns the box of all.
Box load(const Runtime& runtime, const Sets& sets, std::span<const MatrixView> views,
         Timings& seconds);

/// Collective. The box of the points as they are now.
Box bound(const Runtime& runtime, const Sets& sets);

}  // namespace pairsum::engine
