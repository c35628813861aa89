// `Mpi` for the library whose mpi.h this is compiled with.
#include <mpi.h>

#include <array>
#include <cstdio>

#include "comm/mpi/mpi.hpp"

namespace pairsum::comm {
namespace {

static_assert(sizeof(MPI_Comm) <= sizeof(Mpi::Comm::bits) &&
              sizeof(MPI_Request) <= sizeof(Mpi::Request::bits));

MPI_Comm native(Mpi::Comm comm) {
  MPI_Comm handle{};
  std::memcpy(static_cast<void*>(&handle), &comm.bits, sizeof(MPI_Comm));
  return handle;
}

// Only MPI reads and writes through these.
MPI_Comm* place_of(Mpi::Comm& comm) { return reinterpret_cast<MPI_Comm*>(&comm.bits); }
MPI_Request* place_of(Mpi::Request& request) {
  return reinterpret_cast<MPI_Request*>(&request.bits);
}

int started(int code, Mpi::Request& request) {
  request.pending = code == MPI_SUCCESS;
  return code;
}

class Bridge final : public Mpi {
 public:
  [[nodiscard]] bool needs_pmi() const override {
#ifdef OPEN_MPI
    return true;
#else
    return false;
#endif
  }

  void version(std::span<char> text) const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> whole{};
    int length = 0;
    MPI_Get_library_version(whole.data(), &length);
    std::snprintf(text.data(), text.size(), "%s", whole.data());
  }

  void describe(int code, std::span<char> text) const override {
    std::array<char, MPI_MAX_ERROR_STRING> whole{};
    int length = 0;
    MPI_Error_string(code, whole.data(), &length);
    std::snprintf(text.data(), text.size(), "%s", whole.data());
  }

  void start() const override {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  void finalize() const override { MPI_Finalize(); }
  void abort(int status) const override { MPI_Abort(MPI_COMM_WORLD, status); }

  [[nodiscard]] bool running() const override {
    int initialized = 0;
    int finalized = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    return initialized != 0 && finalized == 0;
  }

  [[nodiscard]] bool allows_threads() const override {
    int level = 0;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
  }

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
  void add(Hook& hook) const override {
    const auto on_delete = [](MPI_Comm, int, void* value, void*) {
      const Hook& deleted = *static_cast<Hook*>(value);
      deleted.call(deleted.data);
      return MPI_SUCCESS;
    };
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &hook.key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, hook.key, &hook);
  }

  void remove(Hook& hook) const override {
    MPI_Comm_delete_attr(MPI_COMM_SELF, hook.key);
    MPI_Comm_free_keyval(&hook.key);
  }

  [[nodiscard]] Comm world() const override { return Comm::of(MPI_COMM_WORLD); }
  [[nodiscard]] Comm from_fortran(int handle) const override {
    return Comm::of(MPI_Comm_f2c(handle));
  }

  [[nodiscard]] bool is_intracommunicator(Comm comm) const override {
    if (native(comm) == MPI_COMM_NULL) return false;
    int joins_two_groups = 0;
    MPI_Comm_test_inter(native(comm), &joins_two_groups);
    return joins_two_groups == 0;
  }

  [[nodiscard]] int rank(Comm comm) const override {
    int own = 0;
    MPI_Comm_rank(native(comm), &own);
    return own;
  }

  [[nodiscard]] int size(Comm comm) const override {
    int ranks = 0;
    MPI_Comm_size(native(comm), &ranks);
    return ranks;
  }

  int duplicate(Comm comm, Comm& copy, Request& request) const override {
    return started(MPI_Comm_idup(native(comm), place_of(copy), place_of(request)), request);
  }
  void return_errors(Comm comm) const override {
    MPI_Comm_set_errhandler(native(comm), MPI_ERRORS_RETURN);
  }
  void free(Comm& comm) const override { MPI_Comm_free(place_of(comm)); }

  int barrier(Comm comm, Request& request) const override {
    return started(MPI_Ibarrier(native(comm), place_of(request)), request);
  }

  int broadcast(void* data, int bytes, int root, Comm comm, Request& request) const override {
    return started(MPI_Ibcast(data, bytes, MPI_BYTE, root, native(comm), place_of(request)),
                   request);
  }

  int allgather(void* data, int bytes_each, Comm comm, Request& request) const override {
    return started(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, data, bytes_each, MPI_BYTE,
                                  native(comm), place_of(request)),
                   request);
  }

  int allreduce(std::int64_t* values, int count, Reduce how, Comm comm,
                Request& request) const override {
    MPI_Datatype type = how == Reduce::sum ? MPI_UINT64_T : MPI_INT64_T;
    MPI_Op extreme = how == Reduce::min ? MPI_MIN : MPI_MAX;
    MPI_Op operation = how == Reduce::sum ? MPI_SUM : extreme;
    return started(MPI_Iallreduce(MPI_IN_PLACE, values, count, type, operation, native(comm),
                                  place_of(request)),
                   request);
  }

  int send(const void* data, int bytes, int rank, Comm comm, Request& request) const override {
    return started(MPI_Isend(data, bytes, MPI_BYTE, rank, 0, native(comm), place_of(request)),
                   request);
  }

  int receive(void* data, int bytes, int rank, Comm comm, Request& request) const override {
    const int source = rank == kAnyRank ? MPI_ANY_SOURCE : rank;
    return started(MPI_Irecv(data, bytes, MPI_BYTE, source, 0, native(comm), place_of(request)),
                   request);
  }

  int test(Request& request) const override {
    if (!request.pending) return MPI_SUCCESS;
    int done = 0;
    MPI_Status status{};
    const int code = MPI_Test(place_of(request), &done, &status);
    request.pending = done == 0;
    request.source = status.MPI_SOURCE;
    return code;
  }

  void cancel(Request& request) const override { MPI_Cancel(place_of(request)); }
};

}  // namespace
}  // namespace pairsum::comm

const pairsum::comm::Mpi* pairsum_mpi_bridge() {
  static constexpr pairsum::comm::Bridge kBridge;
  return &kBridge;
}
