#include "pairsum/context.hpp"

#include "comm/mpi/group.hpp"
#include "comm/solo.hpp"
#include "engine/runtime/runtime.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

void check_options(const ContextOptions& options) {
  if (!(options.timeout_seconds > 0)) {
    throw InputError("the time-out must be a positive number of seconds");
  }
  if (options.device < -1) {
    throw InputError("the device must be a CUDA device number, or -1 to have it chosen");
  }
}

int size_of(MPI_Comm communicator) {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (initialized == 0 || finalized != 0) {
    throw InputError("a context on a communicator needs a running MPI: call MPI_Init first");
  }
  int joins_two_groups = 0;
  if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &joins_two_groups);
  if (communicator == MPI_COMM_NULL || joins_two_groups != 0) {
    throw InputError("a context needs an intracommunicator that this process belongs to");
  }
  int size = 0;
  MPI_Comm_size(communicator, &size);
  return size;
}

}  // namespace

Context::Context(const ContextOptions& options) {
  check_options(options);
  runtime_ = engine::make_runtime(comm::solo_ranks(), options);
}

Context::Context(MPI_Comm communicator, const ContextOptions& options) {
  check_options(options);
  runtime_ = engine::make_runtime(
      size_of(communicator) == 1
          ? comm::solo_ranks()
          : std::make_unique<comm::MpiRanks>(communicator, options.timeout_seconds),
      options);
}

int Context::rank() const { return runtime_->ranks->rank(); }
int Context::ranks() const { return runtime_->ranks->size(); }
Backend Context::backend() const { return runtime_->options.backend; }

}  // namespace pairsum
