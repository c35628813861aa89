// Healthy ranks: the group's and the devices' collectives, and errors that leave them usable.
#include <gtest/gtest.h>

#include <cstdlib>
#include <limits>
#include <vector>

#include "comm/mpi/group.hpp"
#include "comm/peers.hpp"
#include "engine/engine.hpp"
#include "support/backend.hpp"
#include "support/mpi_main.hpp"
#include "support/throws.hpp"

namespace pairsum::comm {
namespace {

using test::throws;
using Words = std::vector<std::int64_t>;

constexpr Index kWord = sizeof(std::int64_t);
constexpr Index kManyWords = 2 * kChunkBytes / kWord + 3;

Words pattern(int rank, Index count) {
  Words words(count);
  for (Index i = 0; i < count; ++i) words[i] = (i % 1001 - 500) * (rank + 1) + i;
  return words;
}

Words sum_of_patterns(int ranks, Index count) {
  Words sum(count);
  for (int rank = 0; rank < ranks; ++rank) {
    const Words words = pattern(rank, count);
    for (Index i = 0; i < count; ++i) sum[i] += words[i];
  }
  return sum;
}

class Ranks : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    context = std::make_unique<Context>(MPI_COMM_WORLD, test::context_options());
  }
  static void TearDownTestSuite() { context.reset(); }

  Buffer upload(const Words& words) {
    Buffer buffer = runtime.device->allocate((std::ssize(words) + 1) * kWord);
    runtime.device->copy(buffer.get(), words.data(), std::ssize(words) * kWord);
    runtime.device->wait();
    return buffer;
  }

  Words download(const Buffer& buffer, Index count) {
    Words words(count);
    runtime.device->copy(words.data(), buffer.get(), count * kWord);
    runtime.device->wait();
    return words;
  }

  void expect_usable() {
    std::int64_t count = 1;
    group.allreduce(&count, 1, Reduce::sum, "counting");
    EXPECT_EQ(count, size);
  }

  static inline std::unique_ptr<Context> context;
  engine::Runtime& runtime = *engine::Runtime::of(*context);
  comm::Ranks& group = *runtime.ranks;
  int rank = test::world_rank();
  int size = test::world_size();
};

TEST_F(Ranks, KnowEachOther) {
  EXPECT_EQ(context->rank(), rank);
  EXPECT_EQ(context->ranks(), size);
  EXPECT_EQ(context->backend(), test::context_options().backend);
  ASSERT_EQ(std::ssize(runtime.members), size);
  EXPECT_EQ(runtime.members[rank].device.uuid, runtime.device->info().uuid);
  for (const engine::Member& member : runtime.members) {
    EXPECT_FALSE(member.host.empty());
    EXPECT_FALSE(member.device.model.empty());
  }
}

TEST_F(Ranks, BroadcastFromAnyRoot) {
  for (const int root : {0, size - 1}) {
    for (const Index count : {Index{0}, Index{1}, kManyWords}) {
      Words words = pattern(rank, count);
      const Buffer buffer = upload(words);
      group.broadcast(words.data(), count * kWord, root, "testing");
      runtime.collectives->broadcast(buffer.get(), count * kWord, root, "testing");
      EXPECT_TRUE(words == pattern(root, count));
      EXPECT_TRUE(download(buffer, count) == words);
    }
  }
}

TEST_F(Ranks, Sum) {
  for (const Index count : {Index{0}, Index{5}, kManyWords}) {
    Words words = pattern(rank, count);
    const Buffer buffer = upload(words);
    group.allreduce(words.data(), count, Reduce::sum, "testing");
    runtime.collectives->allreduce(data_of<std::int64_t>(buffer), count, "testing");
    EXPECT_TRUE(words == sum_of_patterns(size, count));
    EXPECT_TRUE(download(buffer, count) == words);
  }
}

TEST_F(Ranks, SumWithWrapAround) {
  constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
  const Buffer buffer = upload(Words(64, kLargest));
  runtime.collectives->allreduce(data_of<std::int64_t>(buffer), 64, "testing");
  EXPECT_EQ(download(buffer, 64),
            Words(64, static_cast<std::int64_t>(std::uint64_t{kLargest} * size)));
}

TEST_F(Ranks, FindSignedExtremes) {
  Words least{rank - 1, -rank};
  Words greatest = least;
  group.allreduce(least.data(), 2, Reduce::min, "testing");
  group.allreduce(greatest.data(), 2, Reduce::max, "testing");
  EXPECT_EQ(least, (Words{-1, 1 - size}));
  EXPECT_EQ(greatest, (Words{size - 2, 0}));
}

TEST_F(Ranks, GatherBytesOfAnyLength) {
  const auto text = [](int owner) {
    const Words words = pattern(owner, owner == 1 ? kManyWords : owner);
    return std::string(reinterpret_cast<const char*>(words.data()), words.size() * kWord);
  };
  const std::vector<std::string> all = group.allgather(text(rank), "testing");
  ASSERT_EQ(std::ssize(all), size);
  for (int owner = 0; owner < size; ++owner) EXPECT_TRUE(all[owner] == text(owner));
}

TEST_F(Ranks, ExchangeAfterQueuedWork) {
  // Rank 0 sends nothing, so some exchanges are one-sided.
  const auto count_of = [](int sender) { return sender == 0 ? 0 : kManyWords + sender; };
  for (int distance = 1; distance < size; ++distance) {
    const int from = (rank + size - distance) % size;
    const Buffer source = upload(pattern(rank, count_of(rank)));
    const Buffer out = upload(Words(count_of(rank)));
    const Buffer in = upload(Words(count_of(from)));
    runtime.device->copy(out.get(), source.get(), count_of(rank) * kWord);
    runtime.collectives->start_exchange(
        {out.get(), count_of(rank) * kWord, (rank + distance) % size},
        {in.get(), count_of(from) * kWord, from});
    runtime.collectives->finish_exchange("testing");
    EXPECT_TRUE(download(in, count_of(from)) == pattern(from, count_of(from)));
  }
  runtime.collectives->start_exchange({}, {});
  runtime.collectives->finish_exchange("testing");
  expect_usable();
}

TEST_F(Ranks, ExchangeWithAllPeersAtOnce) {
  const auto count_of = [](int from, int to) { return from == 0 ? 0 : 1000 * from + to; };
  std::vector<Buffer> out;
  std::vector<Buffer> in;
  std::vector<Collectives::Exchange> exchanges;
  for (int distance = 1; distance < size; ++distance) {
    const int to = (rank + distance) % size;
    const int from = (rank + size - distance) % size;
    out.push_back(upload(pattern(rank, count_of(rank, to))));
    in.push_back(upload(Words(count_of(from, rank))));
    exchanges.push_back({{out.back().get(), count_of(rank, to) * kWord, to},
                         {in.back().get(), count_of(from, rank) * kWord, from}});
  }
  runtime.collectives->exchange(exchanges, "testing");
  for (std::size_t i = 0; i < in.size(); ++i) {
    const int from = exchanges[i].receive.peer;
    EXPECT_TRUE(download(in[i], count_of(from, rank)) == pattern(from, count_of(from, rank)));
  }
  expect_usable();
}

TEST_F(Ranks, ConnectTheirPeersOnce) {
  runtime.collectives->connect_peers();
  // It would wait for the others if it sent anything again.
  if (rank == 0) runtime.collectives->connect_peers();
  expect_usable();
  if (size == 1) return;
  const Buffer words = upload({rank, -1});
  exchange_with_every_peer(*runtime.collectives, group, data_of<std::int64_t>(words));
  EXPECT_EQ(download(words, 2), (Words{rank, (rank + size - 1) % size}));
}

TEST_F(Ranks, AgreeOnTheLowestRanksError) {
  const auto work = [&] {
    if (rank == size / 2) throw InputError("the lowest");
    if (rank > size / 2) throw Error("a higher one");
  };
  EXPECT_TRUE(throws<InputError>(
      [&] { group.guard([&] { group.guard([&] { group.agree("testing", work); }); }); },
      {"the lowest"}));
  expect_usable();
}

TEST_F(Ranks, NameTheRankThatIsOutOfMemory) {
  const auto work = [&] {
    if (rank == size - 1) throw std::bad_alloc();
  };
  EXPECT_TRUE(throws([&] { group.agree("testing", work); },
                     {"out of host memory", size == 1 ? "" : "rank " + std::to_string(size - 1)}));
  expect_usable();
}

TEST_F(Ranks, GiveACallbackItsOwnExceptionBack) {
  const auto agree = [&] {
    group.agree("testing", [&] {
      if (rank == 0) throw std::domain_error("from a callback");
    });
  };
  EXPECT_TRUE(rank == 0 ? throws<std::domain_error>(agree, {"from a callback"})
                        : throws(agree, {"from a callback"}));
  expect_usable();
}

TEST_F(Ranks, StayUsableWhenAllThrowTogether) {
  EXPECT_TRUE(throws<Stopped>([&] { group.guard([] { throw Stopped("asked to stop"); }); },
                              {"asked to stop"}));
  expect_usable();
}

TEST_F(Ranks, MakeAndDestroyManyGroups) {
  if (size == 1) GTEST_SKIP() << "needs several ranks";
  for (int round = 0; round < 10; ++round) {
    MpiRanks other(mpi().world(), 60);
    std::int64_t value = round + rank;
    other.allreduce(&value, 1, Reduce::min, "testing");
    EXPECT_EQ(value, round);
  }
}

// As the context of a garbage-collected language may. The check runs after main has returned.
TEST_F(Ranks, LetAGroupOutliveMpi) {
  if (size == 1) GTEST_SKIP() << "needs several ranks";
  static MpiRanks survivor(mpi().world(), 60);
  survivor.barrier("testing");
  std::atexit([] {
    if (!throws([] { survivor.barrier("testing"); }, {"MPI_Finalize"})) std::abort();
  });
}

TEST_F(Ranks, RefuseBadContexts) {
  EXPECT_TRUE(throws<InputError>([] { Context({.timeout_seconds = 0}); }, {"time-out"}));
  EXPECT_TRUE(throws<InputError>([] { Context(MPI_COMM_NULL, {}); }, {"intracommunicator"}));
  if (!test::on_gpu() || size == 1 ||
      runtime.members[0].device.uuid != runtime.members[1].device.uuid)
    return;
  EXPECT_TRUE(throws<InputError>([] { Context(MPI_COMM_WORLD, {.backend = Backend::cuda}); },
                                 {"--share-gpu"}));
}

}  // namespace
}  // namespace pairsum::comm
