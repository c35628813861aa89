// How ranks talk. Every call is collective unless it says otherwise, takes any size, and throws
// `Error` if a rank stays silent for longer than the time-out. `what` names the operation for that
// message, as in "broadcasting the points".
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/host_device.hpp"

namespace pairsum::comm {

enum class Reduce { sum, min, max };

/// The bytes of each value that a reduction combines.
constexpr Index kWord = sizeof(std::int64_t);

/// Messages between the ranks' hosts: over MPI, between threads, or none for a rank alone.
class Ranks {
 public:
  virtual ~Ranks() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  virtual void broadcast(void* data, Index bytes, int root, std::string_view what) = 0;
  virtual void allreduce(std::int64_t* values, Index count, Reduce how, std::string_view what) = 0;
  /// Every rank's bytes, by rank.
  virtual std::vector<std::string> allgather(const std::string& bytes, std::string_view what) = 0;

  /// Runs `work`, which makes no collective call. If it throws on any rank, every rank throws the
  /// lowest such rank's error, of the same kind.
  virtual void agree(std::string_view what, const std::function<void()>& work) = 0;

  /// Runs `work`, which may make collective calls. If it throws on this rank alone, the others
  /// throw that error from their next or current call instead of waiting for the time-out, and the
  /// group is unusable afterwards. Errors from `agree` pass through and leave it usable. It sends
  /// nothing while all is well. Every entry to the library is wrapped in it; it may nest.
  virtual void guard(const std::function<void()>& work) = 0;

  /// Not collective. Tells the others that this rank is alive, and throws if the group has failed.
  /// Long local work calls it now and then.
  virtual void pulse(std::string_view what) = 0;
};

/// Collective: replaces the items of a vector or string with those of rank 0.
template <class Array>
void broadcast(Ranks& ranks, Array& items, std::string_view what) {
  Index count = std::ssize(items);
  ranks.broadcast(&count, sizeof count, 0, what);
  items.resize(count);
  if (count > 0) ranks.broadcast(items.data(), count * Index{sizeof(items[0])}, 0, what);
}

/// Messages between the ranks' devices: over NCCL, over MPI or by plain copies. A call starts
/// after the device's queued work, and has finished when it returns (with one rank it is a no-op).
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual void broadcast(void* data, Index bytes, int root, std::string_view what) = 0;
  /// Sums in place, with wrap-around.
  virtual void allreduce(std::int64_t* values, Index count, std::string_view what) = 0;

  struct Transfer {
    void* data = nullptr;
    Index bytes = 0;  ///< With 0, nothing moves.
    int peer = 0;     ///< Another rank.
  };

  /// Starts one send and one receive, which may overlap with device work that is queued later.
  /// One exchange is in flight at a time, with no other call of this class.
  virtual void start_exchange(const Transfer& send, const Transfer& receive) = 0;
  virtual void finish_exchange(std::string_view what) = 0;

  struct Exchange {
    Transfer send;
    Transfer receive;
  };
  /// Makes several exchanges with other peers each, at once where the transport can. Every rank
  /// lists as many, and a send has the same place in its list as its receive.
  virtual void exchange(std::span<const Exchange> exchanges, std::string_view what) {
    for (const Exchange& one : exchanges) {
      start_exchange(one.send, one.receive);
      finish_exchange(what);
    }
  }

  /// Makes one tiny exchange with every other rank; later calls do nothing. NCCL allocates a peer's
  /// buffers and connects to it at the first exchange, which only here has a deadline. So a run
  /// that will exchange calls this first, and before it asks how much memory is free.
  virtual void connect_peers() = 0;
};

}  // namespace pairsum::comm
