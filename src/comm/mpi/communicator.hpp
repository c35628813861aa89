// MPI's handles and return codes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm/mpi/mpi.hpp"

namespace pairsum::comm {

/// Throws `Error` unless `code` is MPI's for success.
void check_mpi(int code);

/// Whether the request has completed.
bool completed(Mpi::Request& request);

/// A duplicate that returns its errors.
class Communicator {
 public:
  /// Throws `Error` if the ranks have not all arrived in time.
  Communicator(Mpi::Comm original, double timeout_seconds);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  [[nodiscard]] Mpi::Comm get() const { return *handle_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Never frees it: messages still on their way would reach whichever communicator takes its
  /// place.
  void abandon() { abandoned_ = true; }

 private:
  std::shared_ptr<Mpi::Comm> handle_;
  int rank_ = 0;
  int size_ = 0;
  bool abandoned_ = false;
};

/// What the ranks must know of each other before any of them can be watched.
struct Roster {
  std::vector<std::string> hosts{};  ///< By rank.
  bool threads_allowed = true;       ///< On every rank, any thread may call MPI.

  static Roster gather(Communicator& communicator, double timeout_seconds);

  /// As in "rank 3 on n2".
  [[nodiscard]] std::string name(int rank) const;
};

}  // namespace pairsum::comm
