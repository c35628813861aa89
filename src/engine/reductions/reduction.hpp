// What becomes of the entries of D in one pass. A new reduction implements this interface, and
// names the `Epilogue` that does its work inside the kernels. `run_pass` gives it ranks, sharding,
// progress and checkpoints.
#pragma once

#include <optional>
#include <span>

#include "comm/collectives.hpp"
#include "engine/checkpoint/format.hpp"
#include "engine/schedule/block_exchange.hpp"

namespace pairsum::engine {

/// How results by place come to the order of the input's rows, of which a rank then has those whose
/// numbers are its positions.
struct RowOrder {
  Index own_words = 0;  ///< In that order.
  Index all_words = 0;
  /// Collective. It takes two arrays on the device, and follows the points' present order.
  std::function<void(void* by_place, void* by_row, bool to_rows)> move{};
};

/// An array of a pass's state, on the device.
struct StatePart {
  std::span<std::int64_t> words{};
  /// Whether each rank has its own share, and they follow each other in a checkpoint. Otherwise
  /// every rank has all words, and adds to them.
  bool held = false;
  const RowOrder* order = nullptr;  ///< If a checkpoint has them by row.

  /// Collective. The ranks must have merged their states.
  template <class T>
  void save(const Runtime& runtime, Stored<T>& list) const {
    Device& device = *runtime.device;
    const Index count = held || runtime.ranks->rank() == 0 ? stored_words() : 0;
    const Buffer ordered =
        order != nullptr ? allocate_together(runtime, count * 8, "the checkpoint") : Buffer();
    if (ordered) order->move(words.data(), ordered.get(), true);
    list.append(runtime,
                download<T>(device, ordered ? data_of<void>(ordered) : words.data(), count));
  }

  /// Collective. Takes the first words of the list. Unless they are held, the other ranks get them
  /// only if it is `for_all`.
  template <class T>
  void restore(const Runtime& runtime, Stored<T>& list, bool for_all) const {
    const Shares shares =
        in_rank_order(runtime, held || runtime.ranks->rank() == 0 ? stored_words() : 0);
    const Range wanted = shares[for_all && !held ? 0 : runtime.ranks->rank()];
    const std::vector<T> own = list.take(shares.back().end).read(runtime, wanted);
    if (order == nullptr) return upload(*runtime.device, words.data(), own);
    order->move(words.data(), upload(*runtime.device, own).get(), false);
  }

 private:
  [[nodiscard]] Index stored_words() const {
    return order != nullptr ? order->own_words : std::ssize(words);
  }
};

class Reduction {
 public:
  virtual ~Reduction() = default;

  /// What a checkpoint calls its results. A pass under way also has the method's name, such as
  /// " by bounds", where there are several.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string method() const { return {}; }

  /// The columns of the pass: at most this many before `start`, and exactly as many after it.
  [[nodiscard]] virtual Index columns() const { return 1; }
  /// The words of state for each column.
  [[nodiscard]] virtual Index column_words() const = 0;
  /// What this many columns count for in `Progress`.
  [[nodiscard]] virtual double pairs(Index columns) const = 0;

  /// Collective. Sets the state to the identity, which is all zeros. A `saved` pass keeps its
  /// columns and their units.
  virtual void start(const std::optional<Partial>& saved) = 0;
  /// With `unit_exponents` they are all that a checkpoint needs.
  [[nodiscard]] virtual std::vector<StatePart> parts() const = 0;
  /// What travels with a block of sharded points.
  [[nodiscard]] virtual Cargo cargo() const { return {}; }
  [[nodiscard]] virtual std::vector<std::int64_t> unit_exponents() const { return {0}; }

  /// What the kernels do with the entries. A reduction that lists and launches its own units of
  /// work needs none.
  [[nodiscard]] virtual Epilogue epilogue() const { return {}; }
  /// Collective. Gives every rank the state of all.
  void merge(comm::Collectives& collectives, std::string_view what) const {
    for (const StatePart& part : parts()) {
      if (!part.held) collectives.allreduce(part.words.data(), std::ssize(part.words), what);
    }
  }
  /// Collective. Turns the merged state into results.
  virtual void finish() = 0;

  /// Collective. The results, for a checkpoint.
  [[nodiscard]] virtual Entry entry() const = 0;
  /// Collective. Takes them from there instead, or returns false if they have another shape.
  [[nodiscard]] virtual bool restore(Entry entry) = 0;
};

}  // namespace pairsum::engine
