// Tells a dead rank from a slow one, and spreads the news of a failure.
//
// The ranks form a ring: each sends heartbeats to the next and watches the one before. The first
// failure that a rank learns of, it passes on to the ranks 1, 2, 4, ... places away on either side,
// which gets round dead ranks. So no rank has more than 2·log2(ranks) peers.
//
// A thread does this where MPI allows one, and otherwise `check` does.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>

#include "comm/failure.hpp"
#include "comm/liveness/mailbox.hpp"
#include "comm/mpi/communicator.hpp"

namespace pairsum::comm {

/// Records what this process is doing, as in "broadcasting the points", for every monitor's
/// messages.
void note_activity(std::string_view what);

class Monitor {
 public:
  /// `found_here` is false when the news came from another rank.
  using Handler = std::function<void(const Failure&, bool found_here)>;

  /// Collective.
  Monitor(Mpi::Comm ranks, double timeout_seconds);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  /// Waits for the neighbours for a second at most.
  ~Monitor();

  [[nodiscard]] const Roster& roster() const { return roster_; }
  /// Free for collectives: the monitor itself sends only messages between two ranks.
  [[nodiscard]] Mpi::Comm communicator() const { return communicator_.get(); }

  /// Counts a collective call, which shows whether a rank left before its time.
  void count_call() { ++calls_; }
  [[nodiscard]] std::int64_t calls() const { return calls_; }

  [[nodiscard]] bool failed() const { return failed_; }
  /// Throws the group's failure, if it has one.
  void check();
  /// Fails the group on every rank, unless it has failed already.
  void declare(const Failure& failure);
  /// The handler runs once, on any thread, and must not call the monitor.
  void on_failure(Handler handler);
  /// For a job that is being terminated: fails the group unless the watched rank answers in time.
  void probe(double seconds);

 private:
  void serve();
  void tick();
  void read_mail();
  void watch();
  void fail(const Failure& failure, bool found_here);
  void leave();

  Communicator communicator_;
  Roster roster_;
  Mailbox mailbox_;
  int watched_;
  int watcher_;
  double patience_;
  double beat_interval_;
  Mpi::Hook at_finalize_;

  std::atomic<std::int64_t> calls_ = 0;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // Guards the mailbox and all below.
  std::condition_variable wake_;
  Failure failure_;
  Handler handler_;
  double last_tick_;
  double last_beat_ = 0;
  double silence_ = 0;
  std::optional<double> probe_patience_;
  std::optional<std::int64_t> watched_left_after_;
  bool watcher_left_ = false;
  bool left_ = false;
  std::thread thread_;
};

}  // namespace pairsum::comm
