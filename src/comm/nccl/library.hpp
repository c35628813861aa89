// NCCL's functions. The library is large and one GPU does not need it, so it is loaded on first
// use.
#pragma once

#include <nccl.h>

#include "core/shared_library.hpp"

namespace pairsum::comm {

// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is a name that it declares.
#define PAIRSUM_NCCL(member, name) decltype(&(name)) member = PAIRSUM_FUNCTION(library, name)

struct Nccl {
  SharedLibrary library{{"libnccl.so.2"},
                        "Several GPUs need NCCL 2.14 or newer: add its folder to LD_LIBRARY_PATH, "
                        "or if pairsum came from its wheel, run pip install 'pairsum[cuda]'"};
  PAIRSUM_NCCL(version, ncclGetVersion);
  PAIRSUM_NCCL(unique_id, ncclGetUniqueId);
  PAIRSUM_NCCL(connect, ncclCommInitRankConfig);
  PAIRSUM_NCCL(abort, ncclCommAbort);
  PAIRSUM_NCCL(destroy, ncclCommDestroy);
  PAIRSUM_NCCL(state, ncclCommGetAsyncError);
  PAIRSUM_NCCL(describe, ncclGetErrorString);
  PAIRSUM_NCCL(last_error, ncclGetLastError);
  PAIRSUM_NCCL(broadcast, ncclBroadcast);
  PAIRSUM_NCCL(allreduce, ncclAllReduce);
  PAIRSUM_NCCL(send, ncclSend);
  PAIRSUM_NCCL(receive, ncclRecv);
  PAIRSUM_NCCL(start_group, ncclGroupStart);
  PAIRSUM_NCCL(end_group, ncclGroupEnd);
};

#undef PAIRSUM_NCCL

/// Throws an `Error` with the remedy if it is missing or too old.
inline const Nccl& nccl() {
  // Never destroyed, because a thread that ends a communicator may outlive static objects.
  static const auto* const functions = new Nccl;
  return *functions;
}

}  // namespace pairsum::comm
