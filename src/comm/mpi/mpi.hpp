// The calls that pairsum makes to MPI, in types that are the same for every MPI.
//
// Open MPI and MPICH differ in their handles and constants, so code that includes mpi.h serves only
// one of them. That code is bridge.cpp alone. A build from source links it, and a wheel carries it
// once for each family and loads the one that fits the user's library.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include "comm/collectives.hpp"

namespace pairsum::comm {

/// A function that returns an `int` and says nothing else returns MPI's error code: 0 for success.
/// The bridge may be a library of its own, so no function throws or allocates.
class Mpi {
 public:
  /// Room for any MPI's handle, which is an `int` or a pointer.
  struct Comm {
    std::uint64_t bits = 0;

    template <class Handle>
    static Comm of(const Handle& handle) {
      Comm comm;
      std::memcpy(&comm.bits, static_cast<const void*>(&handle), sizeof(Handle));
      return comm;
    }
  };
  struct Request {
    std::uint64_t bits = 0;
    bool pending = false;
    int source = -1;  ///< Of a message that has been received.
  };
  /// `call(data)` runs as MPI_Finalize begins, or when the hook is removed.
  struct Hook {
    void (*call)(void*) = nullptr;
    void* data = nullptr;
    int key = 0;
  };

  static constexpr int kAnyRank = -1;

  /// Whether it starts under srun only with PMI or PMIx.
  [[nodiscard]] virtual bool needs_pmi() const = 0;
  /// These two cut their text to fit, and end it with a null.
  virtual void version(std::span<char> text) const = 0;
  virtual void describe(int code, std::span<char> text) const = 0;

  /// Asks that any thread may call MPI, and returns once every rank has started.
  virtual void start() const = 0;
  virtual void finalize() const = 0;
  virtual void abort(int status) const = 0;
  /// Started, and not yet finalized.
  [[nodiscard]] virtual bool running() const = 0;
  [[nodiscard]] virtual bool allows_threads() const = 0;
  /// The hook must stay where it is until it has run.
  virtual void add(Hook& hook) const = 0;
  virtual void remove(Hook& hook) const = 0;

  [[nodiscard]] virtual Comm world() const = 0;
  [[nodiscard]] virtual Comm from_fortran(int handle) const = 0;
  [[nodiscard]] virtual bool is_intracommunicator(Comm comm) const = 0;
  [[nodiscard]] virtual int rank(Comm comm) const = 0;
  [[nodiscard]] virtual int size(Comm comm) const = 0;
  /// `copy` must stay where it is until the request has completed.
  virtual int duplicate(Comm comm, Comm& copy, Request& request) const = 0;
  virtual void return_errors(Comm comm) const = 0;
  virtual void free(Comm& comm) const = 0;

  // None of these waits. Gathers and reductions are in place, and sums wrap around.
  virtual int barrier(Comm comm, Request& request) const = 0;
  virtual int broadcast(void* data, int bytes, int root, Comm comm, Request& request) const = 0;
  virtual int allgather(void* data, int bytes_each, Comm comm, Request& request) const = 0;
  virtual int allreduce(std::int64_t* values, int count, Reduce how, Comm comm,
                        Request& request) const = 0;
  virtual int send(const void* data, int bytes, int rank, Comm comm, Request& request) const = 0;
  virtual int receive(void* data, int bytes, int rank, Comm comm, Request& request) const = 0;
  /// Clears `pending` if the request has completed.
  virtual int test(Request& request) const = 0;
  virtual void cancel(Request& request) const = 0;

 protected:
  ~Mpi() = default;
};

/// What is known about the MPI that the job uses.
struct MpiHint {
  std::string file{};  ///< A library that is MPI, or links to it.
  bool mpich_first = false;
};

/// The process's MPI, which the first call that succeeds chooses. It throws an `Error` with the
/// remedy if there is none that fits.
const Mpi& mpi(const MpiHint& hint = {});

}  // namespace pairsum::comm

/// The bridge's only symbol.
extern "C" [[gnu::visibility("default")]] const pairsum::comm::Mpi* pairsum_mpi_bridge();
