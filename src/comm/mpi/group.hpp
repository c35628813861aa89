// The group of two or more ranks, over MPI.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <vector>

#include "comm/collectives.hpp"
#include "comm/liveness/monitor.hpp"
#include "comm/mpi/communicator.hpp"
#include "comm/waiting.hpp"

namespace pairsum::comm {

/// MPI never sees a caller's memory: data passes through buffers of this size, which can be left to
/// it when a call is given up. That also keeps its counts within an `int`.
inline constexpr Index kChunkBytes = Index{1} << 20;

class MpiRanks final : public Ranks {
 public:
  MpiRanks(Mpi::Comm ranks, double timeout_seconds);
  MpiRanks(const MpiRanks&) = delete;
  MpiRanks& operator=(const MpiRanks&) = delete;
  ~MpiRanks() override;

  [[nodiscard]] int rank() const override { return communicator_.rank(); }
  [[nodiscard]] int size() const override { return communicator_.size(); }

  void broadcast(void* data, Index bytes, int root, std::string_view what) override;
  void allreduce(std::int64_t* values, Index count, Reduce how, std::string_view what) override;
  std::vector<std::string> allgather(const std::string& bytes, std::string_view what) override;
  void agree(std::string_view what, const std::function<void()>& work) override;
  void guard(const std::function<void()>& work) override;
  void pulse(std::string_view what) override;

  /// Marks the start of a collective call.
  void begin(std::string_view what);
  void barrier(std::string_view what);

  /// Polls `done` while the group is alive. It returns false if `seconds` pass first.
  template <class Done>
  bool wait(const Done& done, double seconds = kForever) {
    return poll_until(
        [&] {
          if (done()) return true;
          monitor_.check();
          return false;
        },
        seconds);
  }

  /// Fails the group because of a fault on this rank, and throws.
  [[noreturn]] void fail(const std::string& message);

  [[nodiscard]] Mpi::Comm communicator() const { return communicator_.get(); }
  [[nodiscard]] Monitor& monitor() { return monitor_; }
  [[nodiscard]] double timeout_seconds() const { return timeout_seconds_; }

 private:
  template <class Start>
  bool run(const Start& start, double seconds = kForever);
  std::byte* staging() { return reinterpret_cast<std::byte*>(staging_->data()); }
  void gather_pieces(const void* own, Index bytes, Index piece);
  [[nodiscard]] Failure current_failure() const;
  bool all_ranks_threw();
  [[noreturn]] void throw_everywhere(int origin, Failure failure, const std::exception_ptr& own);

  double timeout_seconds_;
  Communicator communicator_;
  Monitor monitor_;
  std::shared_ptr<std::vector<std::int64_t>> staging_;
  std::exception_ptr agreed_;  // The latest error that every rank is known to have thrown.
};

}  // namespace pairsum::comm
