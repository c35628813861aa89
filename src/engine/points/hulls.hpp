// What can be told about two runs of points from their boxes and balls.
#pragma once

#include <memory>

#include "engine/points/point_set.hpp"
#include "engine/points/tree_steps.hpp"

namespace pairsum::engine {

/// A node of level j is an aligned run of 4^j panels.
inline Index panels_at(int level) { return Index{1} << 2 * level; }

/// The positions of the node that holds a panel.
inline Range node_at(int level, Index panel) {
  const Index first = panel & -panels_at(level);
  return {first * kPanel, (first + panels_at(level)) * kPanel};
}

/// A box, and a ball about its middle, around each run of equally many positions. The box is the
/// tighter at few features, and the ball at many.
class Hulls {
 public:
  Hulls() = default;
  /// Collective. Around each panel, once it is stretched if `stretches` are on the device.
  Hulls(const Runtime& runtime, const PointSet& set, const double* stretches);
  /// Around each run of this many positions, which is a multiple of the parts' length.
  Hulls(const Hulls& parts, Index run_length);

  [[nodiscard]] const Extent* box(Index position) const {
    return &boxes_[position / length_ * dim_];
  }

  /// The distance between the middles of the two runs that start at these positions.
  [[nodiscard]] double separation(Index position, const Hulls& other, Index other_position) const {
    return between_middles(box(position), other.box(other_position));
  }

  /// Whether all points of the two runs are further apart than `reach`.
  [[nodiscard]] bool apart(Index position, const Hulls& other, Index other_position,
                           double reach) const {
    const Extent* a = box(position);
    const Extent* b = other.box(other_position);
    double square = 0;
#pragma omp simd reduction(+ : square)
    for (Index f = 0; f < dim_; ++f) {
      const double above = a[f].low - b[f].high;
      const double below = b[f].low - a[f].high;
      const double gap = above > below ? above : below;
      square += gap > 0 ? gap * gap : 0;
    }
    if (square > reach * reach * kMargin) return true;
    const double radii = ball(position).radius + other.ball(other_position).radius;
    return between_middles(a, b) > (reach + radii) * kMargin;
  }

  /// Whether `apart` is likely to hold for any of the two runs' panels. It is not where the panels
  /// overlap as much as they do in many dimensions.
  [[nodiscard]] bool may_part(Index position, const Hulls& other, Index other_position,
                              double reach) const {
    const Ball& a = ball(position);
    const Ball& b = other.ball(other_position);
    return separation(position, other, other_position) + a.spread + b.spread >
           reach + (a.least_panel < b.least_panel ? a.least_panel : b.least_panel);
  }

 private:
  /// Far more than the rounding of a sum over all features.
  static constexpr double kMargin = 1 + 1e-6;

  struct Ball {
    double radius = 0;
    double spread = 0;       ///< How far the middles of its panels lie from its own.
    double least_panel = 0;  ///< The least radius among its panels.
  };

  [[nodiscard]] const Ball& ball(Index position) const { return balls_[position / length_]; }

  [[nodiscard]] double between_middles(const Extent* a, const Extent* b) const {
    double square = 0;
#pragma omp simd reduction(+ : square)
    for (Index f = 0; f < dim_; ++f) {
      square += (a[f].middle() - b[f].middle()) * (a[f].middle() - b[f].middle());
    }
    return sqrt(square);
  }

  Index dim_ = 0;
  Index length_ = kPanel;
  Index runs_ = 0;
  int threads_ = 1;
  std::unique_ptr<Extent[]> boxes_{};  ///< A vector would zero them first, on one core.
  std::vector<Ball> balls_{};
};

}  // namespace pairsum::engine
