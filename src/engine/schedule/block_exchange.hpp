// Brings other ranks' blocks of a sharded set to this rank, one or two at a time. A block is packed
// when it arrives. Its weights come with it, and its sums go home after the visit.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "engine/points/point_set.hpp"
#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {

/// Arrays by place, with room for a visitor. Either may have no lines.
struct Cargo {
  Lines weights{};
  Index weight_lines = 0;
  Lines sums{};
  Index sum_lines = 0;
};

class BlockExchange {
 public:
  using Visit = std::function<void(const Panels&)>;
  /// Whether a rank has work with these positions. All ranks give the same answers.
  using Wants = std::function<bool(int rank, Range positions)>;

  using Pair = std::array<Range, 2>;
  /// It gets the number of a pair, and the points and the first place of each side.
  using Meet = std::function<void(Index, const std::array<Panels, 2>&, std::array<Index, 2>)>;

  /// Collective. There is room for one or two `visitors`.
  BlockExchange(const Runtime& runtime, const PointSet& set, Kernel& kernel, int visitors = 1);

  [[nodiscard]] const PointSet& set() const { return set_; }
  /// In a line of cargo: all places, and where a block's begin. A visitor follows the held strips.
  [[nodiscard]] Index places() const { return place_in(visitors_ - 1) + longest_; }
  [[nodiscard]] Index place_of(Range block) const {
    return overlap(block, set_.held).size() > 0 ? block.begin - set_.held.begin : visitor_;
  }

  /// Collective. In each step every rank sends one block and receives one, while it visits the one
  /// before. All ranks call `visit` equally often, with no points if they have none to visit.
  void ring(const Wants& wants, const Visit& visit, const Cargo& cargo = {});

  /// Collective. Every rank visits each block that holds some of `positions`, in order. This suits
  /// a few blocks, which would leave most of a ring idle.
  void broadcast(Range positions, const Visit& visit, const Cargo& cargo = {});

  /// Collective. Each rank meets its own pairs of blocks in turn, wherever those are held: one of
  /// the targets, and one of these sources. All ranks call `meet` equally often, also past their
  /// last pair. If the `targets` are this same set, it needs room for two visitors.
  void bring_together(BlockExchange& targets, std::span<const Pair> pairs, const Meet& meet,
                      const Cargo& cargo);

  /// Collective. Ends the exchange in flight and sends the visitors' sums home, so that `visit` may
  /// use the device's collectives, and finds all sums with their owners.
  void settle();

 private:
  /// The blocks that leave and arrive together. In a broadcast, both ranks are the owner.
  struct Step {
    Range sent{};
    int receiver = 0;
    Range received{};
    int sender = 0;
    int slot = 0;  ///< Which of the visitors arrives.
  };

  /// What a round of visits needs for as long as it lasts.
  struct Journey {
    Cargo cargo{};
    bool by_ring = false;
    std::array<Buffer, 2> hold{};  ///< For the cargo that leaves, and for that which arrives.
    std::vector<Step> present{};   ///< Those whose sums have yet to go home.
  };

  [[nodiscard]] Index place_in(int slot) const {
    return visitor_ + slot * round_up(longest_, set_.strip);
  }
  [[nodiscard]] std::shared_ptr<Journey> begin(const Cargo& cargo, bool by_ring);
  [[nodiscard]] Index message_bytes(Range block) const;
  /// A message holds the exact points, any unscaled copy, and the rows.
  void write(Range block, std::byte* message) const;
  /// Collective. Packs the points that have arrived, and fetches their weights.
  [[nodiscard]] Panels receive(Journey& journey, const Step& step, std::byte* message);
  /// Collective. Brings each rank the block that it wants, if it wants one.
  [[nodiscard]] Panels fetch(Journey& journey, int slot, Range wanted);
  /// Collective.
  void return_sums(const Journey& journey, const Step& step);

  const Runtime& runtime_;
  const PointSet& set_;
  Kernel& kernel_;
  int visitors_;
  Index visitor_;
  Index longest_;  ///< The places of a block.
  Buffer leaving_{};
  std::array<Buffer, 2> arriving_{};
  Buffer packed_{};
  std::weak_ptr<Journey> journey_{};
  bool in_flight_ = false;
};

}  // namespace pairsum::engine
