#include "comm/mpi/group.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace pairsum::comm {
namespace {

constexpr std::string_view kSharingAnError = "passing on an error";

}  // namespace

MpiRanks::MpiRanks(Mpi::Comm ranks, double timeout_seconds)
    : timeout_seconds_(timeout_seconds),
      communicator_(ranks, timeout_seconds),
      monitor_(ranks, timeout_seconds),
      staging_(std::make_shared<std::vector<std::int64_t>>(
          std::max<Index>(kChunkBytes / kWord, communicator_.size()))) {}

MpiRanks::~MpiRanks() {
  if (!monitor_.failed()) return;
  communicator_.abandon();
  keep_forever(staging_);
}

void MpiRanks::pulse(std::string_view what) {
  note_activity(what);
  monitor_.check();
}

void MpiRanks::begin(std::string_view what) {
  pulse(what);
  monitor_.count_call();
}

void MpiRanks::fail(const std::string& message) {
  const Failure failure{.message = message + " (" + monitor_.roster().name(rank()) + ")"};
  monitor_.declare(failure);
  monitor_.check();
  failure.raise();
}

template <class Start>
bool MpiRanks::run(const Start& start, double seconds) {
  try {
    monitor_.check();
    Mpi::Request request;
    check_mpi(start(request));
    return wait([&] { return completed(request); }, seconds);
  } catch (const Error& error) {
    fail(error.what());
  }
}

void MpiRanks::barrier(std::string_view what) {
  begin(what);
  run([&](Mpi::Request& request) { return mpi().barrier(communicator(), request); });
}

void MpiRanks::broadcast(void* data, Index bytes, int root, std::string_view what) {
  begin(what);
  for (Index done = 0; done < bytes; done += kChunkBytes) {
    const auto count = static_cast<int>(std::min(kChunkBytes, bytes - done));
    std::byte* part = static_cast<std::byte*>(data) + done;
    if (rank() == root) std::memcpy(staging(), part, count);
    run([&](Mpi::Request& request) {
      return mpi().broadcast(staging(), count, root, communicator(), request);
    });
    if (rank() != root) std::memcpy(part, staging(), count);
  }
}

void MpiRanks::allreduce(std::int64_t* values, Index count, Reduce how, std::string_view what) {
  begin(what);
  for (Index done = 0; done < count; done += kChunkBytes / kWord) {
    const Index words = std::min(kChunkBytes / kWord, count - done);
    std::memcpy(staging(), values + done, words * kWord);
    run([&](Mpi::Request& request) {
      return mpi().allreduce(staging_->data(), static_cast<int>(words), how, communicator(),
                             request);
    });
    std::memcpy(values + done, staging(), words * kWord);
  }
}

// Leaves each rank's bytes in the staging buffer, `piece` bytes apart.
void MpiRanks::gather_pieces(const void* own, Index bytes, Index piece) {
  std::memcpy(staging() + rank() * piece, own, bytes);
  run([&](Mpi::Request& request) {
    return mpi().allgather(staging(), static_cast<int>(piece), communicator(), request);
  });
}

std::vector<std::string> MpiRanks::allgather(const std::string& bytes, std::string_view what) {
  begin(what);
  const auto length = static_cast<Index>(bytes.size());
  gather_pieces(&length, kWord, kWord);
  const std::vector<Index> lengths(staging_->begin(), staging_->begin() + size());
  const Index longest = *std::ranges::max_element(lengths);
  const Index piece = std::clamp<Index>(kChunkBytes / size(), 1, std::max<Index>(longest, 1));
  std::vector<std::string> all(size());
  for (Index done = 0; done < longest; done += piece) {
    const auto part_of = [&](int owner) {
      return std::clamp<Index>(lengths[owner] - done, 0, piece);
    };
    gather_pieces(bytes.data() + std::min(done, length), part_of(rank()), piece);
    for (int owner = 0; owner < size(); ++owner) {
      all[owner].append(reinterpret_cast<const char*>(staging()) + owner * piece, part_of(owner));
    }
  }
  return all;
}

Failure MpiRanks::current_failure() const {
  return Failure::current(rank() == 0 ? "" : monitor_.roster().name(rank()));
}

void MpiRanks::throw_everywhere(int origin, Failure failure, const std::exception_ptr& own) {
  std::array<Index, 2> head{static_cast<Index>(failure.kind),
                            static_cast<Index>(failure.message.size())};
  broadcast(head.data(), sizeof head, origin, kSharingAnError);
  failure.kind = static_cast<Failure::Kind>(head[0]);
  failure.message.resize(head[1]);
  broadcast(failure.message.data(), head[1], origin, kSharingAnError);
  try {
    if (failure.foreign && rank() == origin) std::rethrow_exception(own);
    failure.raise();
  } catch (...) {
    agreed_ = std::current_exception();
    throw;
  }
}

void MpiRanks::agree(std::string_view what, const std::function<void()>& work) {
  pulse(what);
  Failure failure;
  std::exception_ptr own;
  try {
    work();
  } catch (...) {
    failure = current_failure();
    own = std::current_exception();
  }
  std::int64_t origin = own ? rank() : size();
  allreduce(&origin, 1, Reduce::min, what);
  if (origin < size()) throw_everywhere(static_cast<int>(origin), std::move(failure), own);
}

// Ranks that check the same values throw together, and then are still in step. The others may be
// inside a call on the main communicator, so this asks on the monitor's.
bool MpiRanks::all_ranks_threw() {
  const std::int64_t calls = monitor_.calls();
  const auto range = std::make_shared<std::array<std::int64_t, 2>>(std::array{calls, -calls});
  bool answered = false;
  try {
    answered = run(
        [&](Mpi::Request& request) {
          return mpi().allreduce(range->data(), 2, Reduce::max, monitor_.communicator(), request);
        },
        std::min(timeout_seconds_ / 2, 2.0));
  } catch (const Error&) {
    answered = false;
  }
  if (!answered) keep_forever(range);
  return answered && (*range)[0] == -(*range)[1];
}

void MpiRanks::guard(const std::function<void()>& work) {
  monitor_.check();
  try {
    work();
  } catch (...) {
    if (std::current_exception() == agreed_) throw;
    const Failure failure = current_failure();
    if (!monitor_.failed() && all_ranks_threw()) {
      throw_everywhere(0, failure, std::current_exception());
    }
    monitor_.declare(failure);
    if (!failure.foreign) monitor_.check();
    throw;
  }
}

}  // namespace pairsum::comm
