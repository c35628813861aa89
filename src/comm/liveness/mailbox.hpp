// Short messages between two ranks that never block, even when the other rank is dead.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "comm/failure.hpp"
#include "comm/mpi/communicator.hpp"

namespace pairsum::comm {

struct Letter {
  enum class Kind : std::int8_t { heartbeat, probe, goodbye, failure };

  Kind kind = Kind::heartbeat;
  int sender = 0;
  std::int64_t calls = 0;  ///< With a goodbye: how many collective calls the sender made.
  Failure failure{};
};

class Mailbox {
 public:
  explicit Mailbox(const Communicator& communicator);

  void send(int rank, const Letter& letter);
  /// The next letter, if one has arrived.
  std::optional<Letter> receive();
  /// How many letters have not left yet.
  std::size_t backlog();
  /// Makes the last MPI calls.
  void close();

 private:
  /// Under 4 KiB, so that transports send it without waiting for the receiver.
  struct Packet {
    std::int64_t calls = 0;
    Letter::Kind kind = Letter::Kind::heartbeat;
    Failure::Kind failure_kind = Failure::Kind::runtime;
    std::array<char, 3000> text{};
  };
  struct Slot {
    Packet packet{};
    Mpi::Request request{};
  };
  struct Slots {
    Slot in{};
    std::list<Slot> out{};
  };

  Mpi::Comm communicator_;
  std::shared_ptr<Slots> slots_;
};

}  // namespace pairsum::comm
