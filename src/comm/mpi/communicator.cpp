#include "comm/mpi/communicator.hpp"

#include <fmt/format.h>

#include <array>

#include "comm/launch/host.hpp"
#include "comm/waiting.hpp"
#include "pairsum/error.hpp"

namespace pairsum::comm {
namespace {

// No heartbeats flow yet, so a late rank looks like a dead one and cannot be named.
void await_arrival(MPI_Request& request, std::shared_ptr<void> memory, double timeout_seconds) {
  if (poll_until([&] { return completed(request); }, timeout_seconds)) return;
  keep_forever(std::move(memory));
  throw Error(fmt::format(
      "not every rank arrived within {:g} s while {} was starting up. Every rank must make the "
      "context; if some are only late, raise --timeout",
      timeout_seconds, host_name()));
}

}  // namespace

void check_mpi(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw Error(fmt::format("MPI failed: {}", text.data()));
}

bool completed(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

Communicator::Communicator(MPI_Comm original, double timeout_seconds)
    : handle_(std::make_shared<MPI_Comm>(MPI_COMM_NULL)) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(original, handle_.get(), &request));
  await_arrival(request, handle_, timeout_seconds);
  MPI_Comm_set_errhandler(get(), MPI_ERRORS_RETURN);
  MPI_Comm_rank(get(), &rank_);
  MPI_Comm_size(get(), &size_);
}

Communicator::~Communicator() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0 && !abandoned_) MPI_Comm_free(handle_.get());
}

Roster Roster::gather(Communicator& communicator, double timeout_seconds) {
  struct Entry {
    std::array<char, 124> host{};
    int thread_level = 0;
  };
  const auto entries = std::make_shared<std::vector<Entry>>(communicator.size());
  Entry& own = (*entries)[communicator.rank()];
  host_name().copy(own.host.data(), own.host.size() - 1);
  MPI_Query_thread(&own.thread_level);
  MPI_Request request = MPI_REQUEST_NULL;
  try {
    check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, entries->data(), sizeof(Entry), MPI_BYTE,
                             communicator.get(), &request));
    await_arrival(request, entries, timeout_seconds);
  } catch (const Error&) {
    communicator.abandon();
    throw;
  }
  Roster roster;
  for (const Entry& entry : *entries) {
    roster.hosts.emplace_back(entry.host.data());
    if (entry.thread_level != MPI_THREAD_MULTIPLE) roster.threads_allowed = false;
  }
  return roster;
}

std::string Roster::name(int rank) const { return fmt::format("rank {} on {}", rank, hosts[rank]); }

}  // namespace pairsum::comm
