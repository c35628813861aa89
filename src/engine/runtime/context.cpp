#include "pairsum/context.hpp"

#include "comm/mpi/group.hpp"
#include "comm/solo.hpp"
#include "engine/runtime/runtime.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

void check_context_options(const ContextOptions& options) {
  if (!(options.timeout_seconds > 0)) {
    throw InputError("the time-out must be a positive number of seconds");
  }
  if (options.device < -1) {
    throw InputError("the device must be a CUDA device number, or -1 to have it chosen");
  }
}

}  // namespace

Context engine::Runtime::context_on(comm::Mpi::Comm communicator, const ContextOptions& options) {
  check_context_options(options);
  if (!comm::mpi().running()) {
    throw InputError("a context on a communicator needs a running MPI: call MPI_Init first");
  }
  if (!comm::mpi().is_intracommunicator(communicator)) {
    throw InputError("a context needs an intracommunicator that this process belongs to");
  }
  return Context(
      make_runtime(comm::mpi().size(communicator) == 1
                       ? comm::solo_ranks()
                       : std::make_unique<comm::MpiRanks>(communicator, options.timeout_seconds),
                   options));
}

Context::Context(std::shared_ptr<engine::Runtime> runtime) : runtime_(std::move(runtime)) {}

Context::Context(const ContextOptions& options) {
  check_context_options(options);
  runtime_ = engine::make_runtime(comm::solo_ranks(), options);
}

#ifndef PAIRSUM_WITHOUT_MPI
Context::Context(MPI_Comm communicator, const ContextOptions& options)
    : Context(engine::Runtime::context_on(comm::Mpi::Comm::of(communicator), options)) {}
#endif

int Context::rank() const { return runtime_->ranks->rank(); }
int Context::ranks() const { return runtime_->ranks->size(); }
Backend Context::backend() const { return runtime_->options.backend; }

}  // namespace pairsum
