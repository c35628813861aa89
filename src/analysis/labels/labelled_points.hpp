// The sources of sums by label, which all have one weight. A rank keeps the labels and weights of
// its own points, and makes those of a visiting block when it comes.
#pragma once

#include "analysis/engine_parts.hpp"
#include "analysis/labels/by_label_steps.hpp"

namespace pairsum::analysis {

/// With sharded points every call is collective.
class LabelledPoints {
 public:
  LabelledPoints(const PreparedPoints& points, double weight);

  static Index bytes(const PreparedPoints& points) {
    return points.stride(points.sources()) * (points.sources().reals().element_bytes() + 4);
  }

  /// On the device: each label's first position and the end, and the label of each held position.
  [[nodiscard]] const Index* starts() const { return own_.starts; }
  [[nodiscard]] const std::int32_t* labels() const { return own_.labels - own_.positions.begin; }

  /// The `epilogue` needs no weights and labels. The ranks' tasks need only the `needed` sources.
  void multiply(const Rounds& rounds, const Panels& targets, SumByLabel epilogue,
                std::span<const Task> tasks, Range needed) const;
  /// For tasks of the held targets within one label, which may be mirrored. The sums go by place,
  /// and have room for a visitor.
  void multiply(const Rounds& rounds, const Sums& sums, std::span<const Task> tasks) const;

 private:
  /// Labels a block unless it is held, and returns its first place.
  [[nodiscard]] Index receive(Range block) const;

  const PreparedPoints& points_;
  Buffer starts_;
  Buffer memory_;
  LabelPlaces own_{};
};

}  // namespace pairsum::analysis
