// What a `Context` holds: this rank's device and its links to the other ranks.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "comm/collectives.hpp"
#include "comm/mpi/mpi.hpp"
#include "core/device.hpp"
#include "pairsum/context.hpp"

namespace pairsum::engine {

struct Member {
  std::string host{};
  DeviceInfo device{};
};

struct Runtime {
  ContextOptions options{};  ///< With the back end resolved.
  std::unique_ptr<comm::Ranks> ranks{};
  std::unique_ptr<Device> device{};
  std::unique_ptr<comm::Collectives> collectives{};
  std::vector<Member> members{};  ///< By rank.
  std::set<std::string> said{};
  Index bytes_sent = 0;  ///< By `collectives`, so far.
  Index made = 0;        ///< Operators and `Points` so far, which numbers them alike on all ranks.

  static const std::shared_ptr<Runtime>& of(const Context& context) { return context.runtime_; }
  /// Collective. As `Context(MPI_Comm)`, also where MPI is only loaded at run time.
  static Context context_on(comm::Mpi::Comm communicator, const ContextOptions& options);

  /// For work on the host, whatever the back end.
  [[nodiscard]] int host_threads() const;

  /// As `say`, unless it was said before or is empty.
  void say_once(const std::string& message) {
    if (!message.empty() && said.insert(message).second) say(message);
  }

  /// Passes a note or warning to the user. It does nothing except on rank 0.
  void say(const std::string& message) const {
    if (ranks->rank() == 0 && options.on_message) options.on_message(message);
  }
};

/// Collective. Binds each rank to its device, and connects the devices.
std::shared_ptr<Runtime> make_runtime(std::unique_ptr<comm::Ranks> ranks,
                                      const ContextOptions& options);

/// Of MPI, NCCL and CUDA's parts, by name. It loads them all, and gives "none" where it cannot.
std::map<std::string, std::string> library_versions();

}  // namespace pairsum::engine
