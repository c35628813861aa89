// Result files, and the atomic replacement beneath them.
#include "io/write.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "io/files.hpp"

namespace pairsum::io {
namespace {

namespace fs = std::filesystem;
using Writing = Files;

constexpr double kValues[] = {1, 2, 3, 5, 7, 11};

std::ptrdiff_t files_here() { return std::distance(fs::directory_iterator("."), {}); }

void publish(const std::string& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

void publish(const std::string& path, const Result& result) {
  ResultFile file(path);
  file.stage(result);
  file.commit();
}

TEST_F(Writing, NpyHasNumPysOwnBytes) {
  publish("y.NPY", Result{kValues, 3, 2});
  EXPECT_EQ(contents("y.NPY"), contents("version1.npy"));
  publish("y.npy", Result{kValues, 6, 1, true});
  EXPECT_TRUE(mentions(contents("y.npy"), "'shape': (6,)"));
}

TEST_F(Writing, EveryFormatKeepsEveryBit) {
  std::mt19937_64 random(1);
  std::vector<double> values(200'000);
  for (double& value : values) {
    value =
        std::ldexp(std::normal_distribution()(random), static_cast<int>(random() % 2000) - 1050);
  }
  for (const char* name : {"y.npy", "y.csv", "y.tsv"}) {
    publish(name, Result{values.data(), 50'000, 4, false, {"y1", "y2", "y3", "y4"}});
    std::vector<double> read;
    for (const auto& row : points_of({name})) read.insert(read.end(), row.begin(), row.end());
    EXPECT_TRUE(read == values) << name;
  }
}

TEST_F(Writing, DroppedRowsKeepTheirPlace) {
  Strings names;
  for (const char* name : {"a", "b,c", "d"}) names.push_back(name);
  const Labels labels{{1, 0}, {"-1", "=x"}, ""};
  const std::int64_t kept[] = {0, 2};
  const Result result{kValues, 2, 1, true, {"score"}, &names, &labels, kept, 3};
  publish("y.csv", result);
  EXPECT_EQ(contents("y.csv"), ",label,score\na,'=x,1\n\"b,c\",,NaN\nd,-1,2\n");
  publish("y.npy", result);
  const Rows rows = points_of({"y.npy"});
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_TRUE(std::isnan(rows[1][0]));
  EXPECT_EQ(rows[2][0], 2);
}

TEST(CsvField, StaysText) {
  EXPECT_EQ(csv_field("T cell"), "T cell");
  EXPECT_EQ(csv_field("-1.5"), "-1.5");
  EXPECT_EQ(csv_field("-1+A1"), "'-1+A1");
  EXPECT_EQ(csv_field("@SUM(A1)"), "'@SUM(A1)");
  EXPECT_EQ(csv_field("\t=1"), "\"'\t=1\"");
  EXPECT_EQ(csv_field("a;=1"), "\"a;=1\"");
  EXPECT_EQ(csv_field("=\"a\"\nb"), "\"'=\"\"a\"\"\nb\"");
}

TEST_F(Writing, AnUnusableNameIsRefusedAtOnce) {
  fs::create_directory("folder.csv");
  fs::create_symlink("loop.csv", "loop.csv");
  for (const char* name : {"y.xlsx", "y", "", "absent/y.npy", "folder.csv", "loop.csv"}) {
    EXPECT_THROW(ResultFile{name}, InputError) << name;
  }
}

TEST_F(Writing, NothingChangesBeforeTheCommit) {
  save("out", "old");
  const auto before = files_here();
  {
    AtomicFile file("out");
    EXPECT_EQ(files_here(), before);
    file.write("new");
    EXPECT_EQ(contents("out"), "old");
  }
  EXPECT_EQ(contents("out"), "old");
  EXPECT_EQ(files_here(), before);
}

TEST_F(Writing, AFailedWriteKeepsTheOldFile) {
  save("out", "old");
  const auto before = files_here();
  AtomicFile file("out");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  EXPECT_THROW(file.write(std::string(1000, 'x')), Error);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(contents("out"), "old");
  EXPECT_EQ(files_here(), before);
  file.write("new");
  file.commit();
  EXPECT_EQ(contents("out"), "new");
}

TEST_F(Writing, LinksAndModesSurvive) {
  fs::create_directory("far");
  fs::create_symlink("target", "far/link");
  publish("far/link", "first");
  fs::permissions("far/target", fs::perms{0640});
  publish("far/link", "second");
  EXPECT_TRUE(fs::is_symlink("far/link"));
  EXPECT_EQ(contents("far/target"), "second");
  EXPECT_EQ(fs::status("far/target").permissions(), fs::perms{0640});
}

TEST_F(Writing, RedirectedStandardOutputKeepsAllItsText) {
  testing::internal::CaptureStdout();
  publish("/dev/stdout", "result ");
  std::fputs("summary", stdout);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "result summary");
}

TEST_F(Writing, AFifoIsWrittenInPlace) {
  ASSERT_EQ(mkfifo("fifo", 0600), 0);
  AtomicFile file("fifo");  // Must not wait for a reader.
  const int reader = open("fifo", O_RDONLY | O_NONBLOCK);
  file.write("abc");
  file.commit();
  char text[8] = "";
  EXPECT_EQ(read(reader, text, sizeof text), 3);
  close(reader);
  EXPECT_STREQ(text, "abc");
  EXPECT_TRUE(fs::is_fifo("fifo"));
}

}  // namespace
}  // namespace pairsum::io
