// Stopping, saving and resuming. Only rank 0 touches the file.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <numeric>
#include <sstream>
#include <string_view>

#include "engine/checkpoint/journal.hpp"
#include "engine/engine.hpp"
#include "engine/group_sums.hpp"
#include "engine/harness.hpp"
#include "engine/local_rows.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::test {
namespace {

class Checkpoints : public testing::Test {
 protected:
  void SetUp() override { take_messages(); }
  void TearDown() override { remove(); }

  void remove() const { static_cast<void>(std::remove(path_.c_str())); }

  [[nodiscard]] std::string contents() const {
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  void store(std::string_view bytes) const { std::ofstream(path_, std::ios::binary) << bytes; }

  [[nodiscard]] Options saving(Options options = {}) const {
    options.checkpoint = path_;
    return options;
  }

  /// The first poll comes before any work, and the second after one unit on each rank.
  [[nodiscard]] Options stopping(const Context& context, int at_poll, Options options = {}) const {
    options.checkpoint_every_seconds = 0;
    options.should_stop = [last = context.rank() + 1 == context.ranks(), left = at_poll]() mutable {
      return --left == 0 && last;
    };
    return saving(options);
  }

  /// Stops the job again and again, each time under another layout, and then lets it finish.
  void interrupt(Options options, Index tight_limit,
                 const std::function<void(const Context&, const Options&)>& job) const {
    int stops = 0;
    for (int attempt = 0; attempt < 9; ++attempt) {
      const bool solo = attempt % 3 == 2;
      if (solo && world_rank() != 0) continue;
      const Context& context = solo ? alone() : world();
      options.distribution = attempt % 3 == 1 ? Distribution::sharded : Distribution::replicated;
      options.memory_limit = attempt % 2 == 1 && attempt % 3 != 1 ? tight_limit : 0;
      try {
        job(context, stopping(context, 2 + attempt / 2, options));
      } catch (const Stopped&) {
        ++stops;
      }
    }
    EXPECT_GE(stops, 2);
  }

 private:
  std::string path_ = testing::TempDir() + "pairsum-" + std::to_string(getpid()) + ".checkpoint";
};

TEST_F(Checkpoints, ResumeToTheSameBitsUnderAnyLayout) {
  for (const Index targets : {0, 2100}) {
    const Inputs inputs{make_points(Data::clustered, 1900, 12), make_alpha(1900, 5),
                        make_points(Data::clustered, targets, 12)};
    const Options options{.kernel = gram_kernel()};
    const Result unbroken = multiply(world(), inputs, options);
    EXPECT_FALSE(unbroken.report.resumed);
    const Index least = least_limit([&](Index limit) {
      const Operator matrix(alone(), inputs.points.view(),
                            {.memory_limit = limit, .kernel = options.kernel});
    });
    // Room for fewer columns than the saved batch has.
    const Index tight = targets == 0 ? least + 100'000 : 0;
    interrupt(options, tight, [&](const Context& context, const Options& layout) {
      expect_same_bits(unbroken, multiply(context, inputs, layout));
    });
    const Result resumed = multiply(world(), inputs, saving(options));
    EXPECT_TRUE(resumed.report.resumed);
    expect_same_bits(unbroken, resumed);
    EXPECT_EQ(take_messages().find("may differ"), std::string::npos);
    remove();
  }
}

TEST_F(Checkpoints, AFarFieldResumesToTheSameBitsUnderAnyLayout) {
  const Inputs inputs{make_points(Data::uniform, 6000, 2), make_alpha(6000, 2)};
  const Options options{.precision = Precision::f32, .kernel = "far-field"};
  const Result unbroken = multiply(world(), inputs, options);
  interrupt(options, 0, [&](const Context& context, const Options& layout) {
    expect_same_bits(unbroken, multiply(context, inputs, layout));
  });
  const Result resumed = multiply(world(), inputs, saving(options));
  EXPECT_TRUE(resumed.report.resumed);
  expect_same_bits(unbroken, resumed);
}

TEST_F(Checkpoints, BorrowedBlocksResumeToTheSameBits) {
  if (world_size() < 2) GTEST_SKIP() << "one rank borrows nothing";
  // The ranks that hold the tight cluster lend its blocks to the others.
  Inputs inputs{make_points(Data::curve, 6000, 5), make_alpha(6000, 1)};
  for (Index i = 0; i < Index{1500} * 5; ++i) inputs.points.values[i] /= 1000;
  const Options options{
      .metric = Metric::gaussian, .bandwidth = 0.002, .distribution = Distribution::sharded};
  for (const bool separate : {false, true}) {
    if (separate) inputs.targets = inputs.points;
    const Result unbroken = multiply(world(), inputs, options);
    for (const int poll : {3, 5}) {
      EXPECT_THROW(multiply(world(), inputs, stopping(world(), poll, options)), Stopped);
    }
    expect_same_bits(unbroken, multiply(world(), inputs, saving(options)));
    remove();
  }
}

TEST_F(Checkpoints, AProductGoesOnByTheMethodThatItBeganWith) {
  const Inputs inputs{make_points(Data::uniform, 6000, 2), make_alpha(6000, 1)};
  for (const auto& [first, then] :
       {std::pair("direct", "far-field"), std::pair("far-field", "direct")}) {
    EXPECT_THROW(multiply(world(), inputs, stopping(world(), 2, {.kernel = first})), Stopped);
    const Result resumed = multiply(world(), inputs, saving({.kernel = then}));
    EXPECT_EQ(resumed.report.kernel, first);
    expect_accurate(resumed, inputs, {});
    remove();
  }
}

TEST_F(Checkpoints, ASequenceOfProductsResumesUnderAnyLayout) {
  const Table points = make_points(Data::clustered, 1500, 10);
  std::vector<std::int32_t> groups(1500);
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i] = static_cast<std::int32_t>(i % 7);
  const auto sequence = [&](const Context& context, const Options& options) {
    const MatrixView view = points.view();
    engine::Job job(context, options, "sequence", {&view, 1});
    engine::Engine grouped(job, {.points = view, .groups = from_first_rank(context, groups)});
    std::vector<double> all = GroupSums(job, grouped).distances().nearest_mean;
    for (const double value : GroupSums(job, grouped).pair_sums()) all.push_back(value);
    engine::Engine plain(job, {.points = view});
    const auto signs = [](Range columns, Range rows, std::span<std::int8_t> out) {
      for (Index i = 0; i < std::ssize(out); ++i) {
        out[i] =
            (rows.begin + i % rows.size()) % (2 + columns.begin + i / rows.size()) == 0 ? 1 : -1;
      }
    };
    for (const double value : plain.quadratic_forms(job, 3, signs)) all.push_back(value);
    static_cast<void>(job.finish());
    return all;
  };
  const std::vector<double> unbroken = sequence(world(), {});
  interrupt({}, 0, [&](const Context& context, const Options& layout) {
    EXPECT_TRUE(same_bits(unbroken, sequence(context, layout)));
  });
  // The second run finds only finished results.
  for (int run = 0; run < 2; ++run) EXPECT_TRUE(same_bits(unbroken, sequence(world(), saving())));
}

TEST_F(Checkpoints, AnotherKernelResumesInTheSavedOrder) {
  const Inputs inputs{make_points(Data::clustered, 3000, 12), make_alpha(3000, 2)};
  for (const bool ordered_first : {true, false}) {
    const Options before{.kernel = ordered_first ? gram_kernel() : "direct"};
    const Options after{.distribution = Distribution::sharded,
                        .kernel = ordered_first ? "direct" : gram_kernel()};
    EXPECT_THROW(multiply(world(), inputs, stopping(world(), 2, before)), Stopped);
    const Result result = multiply(world(), inputs, saving(after));
    EXPECT_TRUE(result.report.resumed);
    expect_accurate(result, inputs, after);
    EXPECT_EQ(take_messages().find("may differ") != std::string::npos, world_rank() == 0);
    remove();
  }
}

/// The stored checkpoint holds the first of this problem's three cells. Never change either.
Inputs stored_problem() {
  Inputs inputs{{130, 2, {}}, {130, 1, {}}};
  for (int i = 0; i < 260; ++i) inputs.points.values.push_back(i * i % 101);
  for (int i = 0; i < 130; ++i) inputs.alpha.values.push_back(i % 7 - 2);
  return inputs;
}

TEST_F(Checkpoints, FormatOneResumes) {
  using std::string_view_literals::operator""sv;
  store(
#include "format1.inc"
  );
  const Options options = saving({.precision = Precision::f32});
  const Result result = multiply(world(), stored_problem(), options);
  EXPECT_TRUE(result.report.resumed);
  expect_accurate(result, stored_problem(), options);
}

/// Stored sums rest on these rules, so a release that changes one must keep it for older files.
TEST_F(Checkpoints, FormatOneKeepsItsGridAndItsDefaultBandwidth) {
  using engine::grid_sizes_for;
  using engine::GridSizes;
  EXPECT_EQ(grid_sizes_for(12'287, false), (GridSizes{128, 1536}));
  EXPECT_EQ(grid_sizes_for(12'288, false), (GridSizes{384, 1536}));
  EXPECT_EQ(grid_sizes_for(1'000'000, false), (GridSizes{7680, 23'040}));
  EXPECT_EQ(grid_sizes_for(1'000'000, true), (GridSizes{1920, 24'960}));
  EXPECT_EQ(grid_sizes_for(100'000'000, false), (GridSizes{24'576, 24'576}));
  EXPECT_EQ(grid_sizes_for(100'000'000, true), (GridSizes{6144, 24'576}));
  Table points{3000, 1, {}};
  for (int i = 0; i < 3000; ++i) points.values.push_back(i * i);
  EXPECT_EQ(Operator(world(), points.view(), {.metric = Metric::gaussian}).report().bandwidth,
            2508918.0);
}

TEST_F(Checkpoints, ALongListPassesThroughAFileInPieces) {
  const engine::Runtime& runtime = *engine::Runtime::of(world());
  constexpr Index kCount = 5 * engine::Stored<std::int64_t>::kPiece / 2;
  const auto items = [](Range numbers) {
    std::vector<std::int64_t> words(numbers.size());
    std::iota(words.begin(), words.end(), numbers.begin);
    return words;
  };
  engine::Checkpoint saved{.sizes = {kPanel, kPanel}};
  saved.entries.emplace_back().integers.append(runtime, items(own_rows(kCount)));
  std::stringstream file;
  write_checkpoint(*runtime.ranks, saved, [&](std::string_view bytes, Index) { file << bytes; });
  EXPECT_EQ(file.str().empty(), world_rank() != 0);

  std::string whole = file.str();
  comm::broadcast(*runtime.ranks, whole, "testing");
  Index written = 0;
  const auto compare = [&](std::string_view bytes, Index offset) {
    EXPECT_TRUE(bytes == std::string_view(whole).substr(offset, bytes.size()));
    written += std::ssize(bytes);
  };
  write_checkpoint(*runtime.ranks, saved, compare, true);
  EXPECT_LT(written, 8 * own_rows(kCount).size() + 200);
  EXPECT_EQ(engine::in_rank_order(runtime, written).back().end, std::ssize(whole));

  auto list = parse_checkpoint(runtime, &file, "file").entries.at(0).integers;
  EXPECT_EQ(list.take(7).read(runtime), items({0, 7}));
  const Range own = own_rows(kCount - 7);
  EXPECT_EQ(list.read(runtime, own), items({own.begin + 7, own.end + 7}));
}

TEST_F(Checkpoints, OneOfOtherInputsIsRefusedAndLeftAlone) {
  const Inputs inputs{make_points(Data::uniform, 900, 3), make_alpha(900, 1)};
  EXPECT_THROW(multiply(world(), inputs, stopping(world(), 2)), Stopped);
  const std::string saved = contents();
  const auto is_foreign = [&](const Inputs& other, const Options& options) {
    return refuses([&] { multiply(world(), other, saving(options)); }, {"other inputs"});
  };
  Inputs swapped = inputs;
  std::swap(swapped.points(5, 1), swapped.points(6, 1));
  EXPECT_TRUE(is_foreign(swapped, {}));
  EXPECT_TRUE(is_foreign({inputs.points}, {}));
  EXPECT_TRUE(is_foreign({inputs.points, inputs.alpha, inputs.points}, {}));
  EXPECT_TRUE(is_foreign(inputs, {.metric = Metric::manhattan}));
  EXPECT_TRUE(is_foreign(inputs, {.precision = Precision::f32}));
  EXPECT_TRUE(is_foreign(inputs, {.symmetry = false}));
  EXPECT_EQ(contents(), saved);
}

TEST_F(Checkpoints, ADamagedOneIsRefusedAndLeftAlone) {
  const Inputs inputs{make_points(Data::uniform, 900, 3)};
  EXPECT_THROW(multiply(world(), inputs, stopping(world(), 2)), Stopped);
  std::string saved = contents();
  saved.resize(std::max<std::size_t>(saved.size(), 100));
  std::string flipped = saved;
  flipped[saved.size() / 2] ^= 1;
  std::string newer = saved;
  newer[8] = 3;
  for (const auto& [bytes, reason] : {std::pair{flipped, "damaged"},
                                      {saved.substr(0, saved.size() - 1), "damaged"},
                                      {saved.substr(0, 12), "damaged"},
                                      {saved + '\0', "damaged"},
                                      {"", "not a pairsum checkpoint"},
                                      {"x,y\n1,2\n", "not a pairsum checkpoint"},
                                      {newer, "format 3"}}) {
    store(bytes);
    EXPECT_TRUE(refuses([&] { multiply(world(), inputs, saving()); }, {reason, "delete it"}));
    EXPECT_EQ(contents(), bytes);
  }
}

TEST_F(Checkpoints, APathThatCannotBeWrittenIsRefusedFirst) {
  const Options options{.checkpoint = saving().checkpoint + "-missing/file",
                        .on_progress = [](const Progress&) { ADD_FAILURE() << "it computed"; }};
  EXPECT_TRUE(refuses([&] { multiply(world(), stored_problem(), options); }, {"-missing/file"}));
}

TEST_F(Checkpoints, AFailedSaveKeepsTheOldOne) {
  const Inputs inputs{make_points(Data::uniform, 1500, 3)};
  EXPECT_THROW(multiply(world(), inputs, stopping(world(), 2)), Stopped);
  const std::string saved = contents();
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit full{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  std::string message;
  try {
    multiply(world(), inputs, stopping(world(), 2));
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &limit);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_NE(message.find("was not saved"), std::string::npos) << message;
  EXPECT_EQ(contents(), saved);
}

TEST_F(Checkpoints, AnOperatorReplacesOnlyItsOwnFinishedOne) {
  const Table points = make_points(Data::uniform, 900, 3);
  const Table alpha = make_alpha(900, 1);
  Options options = saving();
  options.checkpoint_every_seconds = 0;
  Operator matrix(world(), points.view(), options);
  matrix.apply({}, {});
  const double total = matrix.apply(alpha.view(), {});
  EXPECT_FALSE(matrix.report().resumed);
  Operator later(world(), points.view(), options);
  EXPECT_TRUE(refuses([&] { later.apply({}, {}); }, {"other inputs"}));
  EXPECT_EQ(later.apply(alpha.view(), {}), total);
  EXPECT_TRUE(later.report().resumed);
}

TEST_F(Checkpoints, AnOperatorOwnsItsFileBetweenProducts) {
  const Table points = make_points(Data::uniform, 300, 3);
  const std::string lock = hidden_beside(saving().checkpoint) + "lock";
  {
    Operator matrix(world(), points.view(), saving());
    matrix.apply({}, {});
    EXPECT_EQ(access(lock.c_str(), F_OK) == 0, world_rank() == 0);
  }
  EXPECT_NE(access(lock.c_str(), F_OK), 0);
}

TEST_F(Checkpoints, SavedResultsReachDeviceMemory) {
  const Inputs inputs{make_points(Data::uniform, 900, 3), make_alpha(900, 3)};
  const Result unbroken = multiply(world(), inputs);
  EXPECT_THROW(multiply(world(), inputs, stopping(world(), 2)), Stopped);
  Device& device = *engine::Runtime::of(world())->device;
  // The first run finishes the job, and the second only replays it.
  for (int run = 0; run < 2; ++run) {
    const Buffer y = engine::zeroed<double>(device, 2700);
    Operator(world(), inputs.points.view(), saving())
        .apply(inputs.alpha.view(), {data_of<double>(y), Memory::device});
    EXPECT_TRUE(same_bits(unbroken.y, engine::download<double>(device, y.get(), 2700)));
  }
}

TEST_F(Checkpoints, ProgressRisesToTheTotal) {
  std::vector<Progress> seen;
  Options options = saving({.on_progress = [&](const Progress& now) { seen.push_back(now); }});
  options.checkpoint_every_seconds = 0;
  multiply(world(), {make_points(Data::uniform, 2000, 3)}, options);
  if (world_rank() != 0) {
    EXPECT_TRUE(seen.empty());
    return;
  }
  ASSERT_GE(seen.size(), 3U);
  EXPECT_EQ(seen.front().pairs_done, 0);
  EXPECT_EQ(seen.back().pairs_done, 4e6);
  for (std::size_t i = 1; i < seen.size(); ++i) {
    EXPECT_GE(seen[i].pairs_done, seen[i - 1].pairs_done);
    EXPECT_EQ(seen[i].pairs_total, 4e6);
  }
}

TEST(Stopping, NeedsNoCheckpoint) {
  EXPECT_THROW(multiply(world(), stored_problem(), {.should_stop = [] { return true; }}), Stopped);
}

}  // namespace
}  // namespace pairsum::test
