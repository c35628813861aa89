// Ranks that are slow, frozen or failing. The job itself survives, so every rank checks what it
// saw.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "comm/launch/host.hpp"
#include "comm/mpi/group.hpp"
#include "engine/engine.hpp"
#include "support/mpi_main.hpp"
#include "support/throws.hpp"

namespace pairsum::comm {
namespace {

using test::throws;

constexpr double kTimeout = 1.5;

class Failures : public testing::Test {
 protected:
  void SetUp() override {
    if (size == 1) GTEST_SKIP() << "needs several ranks";
    MPI_Query_thread(&thread_level);
    MPI_Barrier(MPI_COMM_WORLD);
    ContextOptions options = test::context_options();
    options.timeout_seconds = kTimeout;
    context = std::make_unique<Context>(MPI_COMM_WORLD, options);
    runtime = engine::Runtime::of(*context).get();
    buffer = runtime->device->allocate(2 * kBytes);
    runtime->device->zero(buffer.get(), 2 * kBytes);
  }

  void reduce() {
    runtime->collectives->allreduce(data_of<std::int64_t>(buffer), 100, "adding up");
  }

  void exchange() {
    runtime->collectives->start_exchange({buffer.get(), kBytes, (rank + 1) % size},
                                         {buffer.get() + kBytes, kBytes, (rank + size - 1) % size});
    runtime->collectives->finish_exchange("passing points on");
  }

  /// Stops `victim` until every other rank has seen `work` fail.
  void expect_frozen_rank_named(int victim, const std::function<void()>& work,
                                const std::string& where) {
    MPI_Comm others = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank == victim ? 1 : 0, rank, &others);
    int pid = getpid();
    runtime->ranks->broadcast(&pid, sizeof pid, victim, "preparing");
    if (rank == victim) std::raise(SIGSTOP);
    const auto forever = [&] {
      while (true) work();
    };
    const std::string name = "rank " + std::to_string(victim) + " on " + host_name();
    EXPECT_TRUE(throws([&] { runtime->ranks->guard(forever); }, {name, where, "--timeout"}));
    MPI_Barrier(others);
    if (rank != victim) kill(pid, SIGCONT);
    MPI_Comm_free(&others);
  }

  static constexpr Index kBytes = 2 * kChunkBytes;
  int rank = test::world_rank();
  int size = test::world_size();
  int thread_level = 0;
  std::unique_ptr<Context> context;
  engine::Runtime* runtime = nullptr;
  Buffer buffer;
};

TEST_F(Failures, ASlowRankIsNotADeadOne) {
  const bool must_pulse = thread_level != MPI_THREAD_MULTIPLE;
  for (const double start = now(); rank == 0 && now() - start < 1.5 * kTimeout;) {
    std::this_thread::sleep_for(Seconds(0.05));
    if (must_pulse) runtime->ranks->pulse("reading slowly");
  }
  EXPECT_NO_THROW(reduce());
}

TEST_F(Failures, AFrozenFirstRankIsNamedInACollective) {
  expect_frozen_rank_named(
      0, [&] { reduce(); }, "adding up");
}

TEST_F(Failures, AFrozenLastRankIsNamedInAnExchange) {
  exchange();
  expect_frozen_rank_named(
      size - 1,
      [&] {
        runtime->ranks->pulse("passing points on");
        exchange();
      },
      "passing points on");
}

TEST_F(Failures, OneRanksErrorReachesTheOthers) {
  const auto work = [&] {
    if (rank == 1) throw InputError("bad on one rank");
    reduce();
  };
  EXPECT_TRUE(throws<InputError>([&] { runtime->ranks->guard(work); }, {"bad on one rank"}));
  EXPECT_TRUE(throws<InputError>([&] { reduce(); }, {"bad on one rank"}));
}

TEST(FailuresOfGroups, ARankThatLeavesEarlyIsNamed) {
  if (test::world_size() == 1) GTEST_SKIP() << "needs several ranks";
  const int rank = test::world_rank();
  MpiRanks group(mpi().world(), 60);
  if (rank == 1) return;
  EXPECT_TRUE(throws<RankLeft>([&] { group.barrier("meeting"); }, {"rank 1 on", "meeting"}));
}

TEST(FailuresOfGroups, ARankThatNeverArrivesEndsTheStartUp) {
  if (test::world_size() == 1) GTEST_SKIP() << "needs several ranks";
  const int rank = test::world_rank();
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
  if (rank == 0) {
    EXPECT_TRUE(
        throws([&] { Context(pair, {.timeout_seconds = 0.1}); }, {"not every rank arrived"}));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  // Completes the call that rank 0 gave up on, because Open MPI makes communicators one at a time.
  if (rank == 1) const Communicator late(Mpi::Comm::of(pair), 60);
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace pairsum::comm
