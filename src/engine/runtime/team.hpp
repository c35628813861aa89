// Several devices in one process. Each has a rank with an ordinary context, and a public call on
// the team's context runs once for each of them, as it would in that many processes.
#pragma once

#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "comm/threads/meeting.hpp"
#include "pairsum/context.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"

namespace pairsum::engine {

/// One thread of a call. Thread 0 is the caller's, and alone gets its arrays and callbacks.
struct Thread {
  const Context& context;
  int number = 0;

  [[nodiscard]] MatrixView input(const MatrixView& view) const;
  template <class Label>
  [[nodiscard]] std::span<Label> input(std::span<Label> labels) const {
    return labels.first(number == 0 ? labels.size() : 0);
  }
  [[nodiscard]] Options options(Options given) const;
  template <class Room>
  [[nodiscard]] Room output(const Room& room) const {
    return number == 0 ? room : Room{};
  }
};

struct Team {
  /// Each rank has its own options.
  explicit Team(const std::vector<ContextOptions>& options);

  /// Null unless the context has several devices.
  static Team* of(const Context& context) { return context.team_.get(); }

  std::shared_ptr<comm::Meeting> meeting;
  std::vector<std::optional<Context>> contexts;  ///< By rank.
};

inline int threads_of(const Context& context) { return Team::of(context) ? context.ranks() : 1; }

/// Calls `work(thread)` for each rank that this process has, and returns the result of the first.
template <class Work>
auto on_threads(const Context& context, const Work& work) {
  Team* team = Team::of(context);
  if (team == nullptr) return work(Thread{context});
  std::optional<std::invoke_result_t<Work, Thread>> first;
  team->meeting->run([&](int rank) {
    auto result = work(Thread{*team->contexts[rank], rank});
    if (rank == 0) first = std::move(result);
  });
  return std::move(*first);
}

}  // namespace pairsum::engine
