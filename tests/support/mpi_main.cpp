// GoogleTest's main under MPI: rank 0 prints, and a failure on any rank fails the test.
// A first argument of --mpi-funneled starts MPI as a caller that allows no threads does.
#include "support/mpi_main.hpp"

#include <gtest/gtest.h>
#include <mpi.h>

#include <iostream>
#include <string>
#include <string_view>

#include "cuda/cuda.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

constexpr int kSkipped = 77;

class RankListener : public testing::EmptyTestEventListener {
 public:
  /// A communicator of its own keeps clear of calls that a test leaves unfinished.
  explicit RankListener(MPI_Comm communicator) : communicator_(communicator) {}

  // Printed at once, because a rank that fails may leave the others waiting.
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (world_rank() == 0 || !result.failed()) return;
    std::cerr << "[rank " + std::to_string(world_rank()) + "] " + testing::PrintToString(result) +
                     "\n";
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    int failures = test.result()->Failed() ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, communicator_);
    if (world_rank() == 0 && failures > 0 && !test.result()->Failed()) {
      ADD_FAILURE() << "Failed on " << failures << " other ranks.";
    }
  }

 private:
  MPI_Comm communicator_;
};

int run_tests(MPI_Comm communicator) {
  if (context_options().backend == Backend::cuda && !GTEST_FLAG_GET(list_tests)) {
    const cuda::Inventory inventory = cuda::inventory();
    if (inventory.devices.empty()) {
      if (world_rank() == 0) std::cout << "SKIPPED: no GPU: " << inventory.why_none << std::endl;
      return kSkipped;
    }
  }
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (world_rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    delete listeners.Release(listeners.default_xml_generator());
  }
  listeners.Append(new RankListener(communicator));
  return RUN_ALL_TESTS();
}

}  // namespace

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

ContextOptions context_options() {
  return {.backend = on_gpu() ? Backend::cuda : Backend::cpu, .share_gpu = on_gpu()};
}

}  // namespace pairsum::test

int main(int argc, char** argv) {
  int provided = 0;
  const bool funneled = argc > 1 && std::string_view(argv[1]) == "--mpi-funneled";
  MPI_Init_thread(&argc, &argv, funneled ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE, &provided);
  testing::InitGoogleTest(&argc, argv);
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  int status = pairsum::test::run_tests(communicator);
  MPI_Allreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, communicator);
  MPI_Comm_free(&communicator);
  MPI_Finalize();
  return status;
}
