// A list of a checkpoint. Its items stay with the ranks that gave them, so that none holds all, and
// pass through the others in pieces when they are read.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "engine/schedule/grid.hpp"
#include "engine/shares/shares.hpp"

namespace pairsum::engine {

/// It has the same size on every rank.
template <class T>
class Stored {
 public:
  /// The items of one message.
  static constexpr Index kPiece = (Index{1} << 20) / sizeof(T);

  Stored() = default;
  /// For a rank alone.
  Stored(std::vector<T> items) {  // NOLINT(google-explicit-constructor): it is that list.
    const Index count = std::ssize(items);
    add(0, count, std::move(items));
  }

  [[nodiscard]] Index size() const { return size_; }

  /// Appends so many items, which only their `holder` gives.
  void add(int holder, Index count, std::vector<T> items) {
    if (count == 0) return;
    runs_.push_back({holder, {0, count}, std::make_shared<std::vector<T>>(std::move(items))});
    size_ += count;
  }

  /// Collective. Appends all ranks' items, in rank order.
  void append(const Runtime& runtime, std::vector<T> own) {
    const Shares shares = in_rank_order(runtime, std::ssize(own));
    for (int rank = 0; rank < std::ssize(shares); ++rank) {
      add(rank, shares[rank].size(),
          rank == runtime.ranks->rank() ? std::exchange(own, {}) : std::vector<T>());
    }
  }
  /// The same for items that every rank has.
  void append_once(const Runtime& runtime, const std::vector<T>& all) {
    const Range own = block_share(std::ssize(all), 1, runtime.ranks->rank(), runtime.ranks->size());
    std::vector<T> items(own.size());
    for (Index i = 0; i < own.size(); ++i) items[i] = all[own.begin + i];
    append(runtime, std::move(items));
  }

  [[nodiscard]] Stored part(Range items) const {
    Stored some;
    for (Index first = 0; const Run& run : runs_) {
      const Range kept = overlap(items + (run.items.begin - first), run.items);
      if (kept.size() > 0) some.runs_.push_back({run.holder, kept, run.data});
      some.size_ += kept.size();
      first += run.items.size();
    }
    return some;
  }

  /// Removes and returns the first items.
  Stored take(Index count) { return std::exchange(*this, part({count, size_})).part({0, count}); }

  /// Collective. Shows every rank all items, a piece at a time.
  void visit(comm::Ranks& ranks, const std::function<void(std::span<const T>)>& see) const {
    std::vector<T> arrived;
    for (const Run& run : runs_) {
      for (Index first = run.items.begin; first < run.items.end; first += kPiece) {
        const Index count = std::min(kPiece, run.items.end - first);
        if (run.holder != ranks.rank()) arrived.resize(count);
        T* piece = run.holder == ranks.rank() ? run.data->data() + first : arrived.data();
        ranks.broadcast(piece, count * Index{sizeof(T)}, run.holder, "passing a checkpoint on");
        see({piece, static_cast<std::size_t>(count)});
      }
    }
  }

  /// Shows each run of items, with no data where another rank holds it.
  void visit_runs(int rank, const std::function<void(const T*, Index count)>& see) const {
    for (const Run& run : runs_)
      see(run.holder == rank ? run.data->data() + run.items.begin : nullptr, run.items.size());
  }

  /// Collective. The items that this rank wants.
  [[nodiscard]] std::vector<T> read(const Runtime& runtime, Range wanted) const {
    std::vector<T> own;
    own.reserve(wanted.size());
    Index first = 0;
    visit(*runtime.ranks, [&](std::span<const T> piece) {
      const Range kept = overlap(wanted + -first, {0, std::ssize(piece)});
      if (kept.size() > 0)
        own.insert(own.end(), piece.begin() + kept.begin, piece.begin() + kept.end);
      first += std::ssize(piece);
    });
    return own;
  }
  [[nodiscard]] std::vector<T> read(const Runtime& runtime) const {
    return read(runtime, {0, size_});
  }

 private:
  struct Run {
    int holder = 0;
    Range items{};  ///< In its data.
    std::shared_ptr<std::vector<T>> data{};
  };

  std::vector<Run> runs_{};
  Index size_ = 0;
};

}  // namespace pairsum::engine
