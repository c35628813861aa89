// The order in which bands of targets meet the sources. A band starts at the panel that lies
// nearest to it, and goes on through ever larger runs around that. Its limits are then tight early,
// and it leaves out the runs that lie beyond them.
#pragma once

#include "engine/search/list_steps.hpp"
#include "engine/search/shadows.hpp"

namespace pairsum::engine {

/// The sources as a tree, whose level j has runs of 4^j panels.
class SourceTree {
 public:
  /// Collective. It may take `room` bytes of the device while it is made.
  SourceTree(const PreparedPoints& points, Index room);
  SourceTree(const SourceTree&) = delete;
  SourceTree& operator=(const SourceTree&) = delete;

  [[nodiscard]] int top() const { return top_; }
  /// The panel that the band at this position should start with, among these sources.
  [[nodiscard]] Index home(Index band, Range sources) const;

  enum class Verdict { skip, take, split };
  /// For a band whose neighbours lie within `reach`, and the run of a level at this position.
  [[nodiscard]] Verdict judge(Index band, double reach, int level, Index position) const;

 private:
  /// The hulls of the points, or of their shadows.
  struct View {
    const std::vector<Bounds>* bounds = nullptr;
    double slack = 0;
    int finest = 0;  ///< The lowest level that is worth testing.
    std::vector<Hulls> levels{};

    [[nodiscard]] const Hulls& bands() const { return bounds->back().bands; }
    [[nodiscard]] const Hulls& runs(int level) const {
      return level == 0 ? bounds->front().panels : levels[level - 1];
    }
  };

  void add_view(const std::vector<Bounds>& bounds, double slack, int finest);

  const PreparedPoints& points_;
  int top_ = 0;
  Shadows shadows_;
  std::vector<View> views_{};  ///< The quickest to test comes first.
};

class Sweep {
 public:
  /// `first_panels` is the length of each band's first run.
  Sweep(const PreparedPoints& points, const SourceTree& tree, Range targets, Range sources,
        Index first_panels);

  /// The next launch, with at most `most_panels` for each band. There is none at the end.
  [[nodiscard]] std::vector<Task> next(Index most_panels);
  /// Takes each band's news of that launch.
  void report(std::span<const BandNews> news);
  /// Takes only their limits.
  void set_limits(std::span<const BandNews> news);

 private:
  struct Band {
    Range targets{};
    Index home = 0;
    /// The band's n-th panel is `home` XOR n, which keeps aligned runs together. It has met or
    /// left out those before this n.
    Index done = 0;
    Index planned = 0;  ///< The same after the launch under way.
    Index step = 0;     ///< The panels that a launch may hold.
    Index met = 0;
    bool overflowed = false;
    double reach = INFINITY;
    std::vector<Range> runs{};  ///< Of the launch under way.
  };

  void plan(Band& band, Index most_panels) const;

  const PreparedPoints& points_;
  const SourceTree& tree_;
  Range sources_;
  std::vector<Band> bands_{};
};

}  // namespace pairsum::engine
