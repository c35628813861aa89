// The moments of each label's points, on every rank's device: see label_moments_steps.hpp.
#pragma once

#include "analysis/engine_parts.hpp"
#include "analysis/labels/label_moments_steps.hpp"

namespace pairsum::analysis {

class LabelMoments {
 public:
  /// Collective. Their bits do not depend on the ranks, nor on the memory limit, which they may
  /// exceed. The `starts` are the labels' first positions and the end, or those of their parts.
  LabelMoments(const PreparedPoints& points, const std::vector<Index>& starts, bool with_products);

  [[nodiscard]] const LabelFrames& frames() const { return frames_; }
  /// As `FindOwnSquares::least`.
  [[nodiscard]] const std::uint64_t* least_squares() const {
    return data_of<std::uint64_t>(least_);
  }
  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  LabelFrames frames_{};
  Index bytes_ = 0;
  Buffer starts_{};
  Buffer values_{};
  Buffer least_{};
};

}  // namespace pairsum::analysis
