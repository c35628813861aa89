#include "core/shared_library.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/throws.hpp"

namespace pairsum::test {
namespace {

namespace fs = std::filesystem;

class Loading : public testing::Test {
 protected:
  Loading() {
    fs::create_directory(folder_);
    SharedLibrary::search_first({"/no/such/folder", folder_});
  }
  ~Loading() override {
    SharedLibrary::search_first({});
    fs::remove_all(folder_);
  }

  fs::path folder_ = fs::path(testing::TempDir()) / ("libraries" + std::to_string(getpid()));
};

TEST_F(Loading, TakesTheFirstFileThatLoads) {
  const SharedLibrary library({"libnothing.so.1", "libm.so.6"}, "");
  EXPECT_EQ(library.get<double(double)>("cos")(0), 1);
  EXPECT_EQ(library.find<void>("no_such_function"), nullptr);
}

TEST_F(Loading, NamesTheCauseAndTheRemedy) {
  EXPECT_TRUE(throws([] { SharedLibrary({"libnothing.so.1"}, "Install it"); },
                     {"cannot load libnothing.so.1", "Install it"}));
  const SharedLibrary library({"libm.so.6"}, "Update it");
  EXPECT_TRUE(throws([&] { std::ignore = library.get<void>("no_such_function"); },
                     {"libm.so.6", "lacks no_such_function", "Update it"}));
}

TEST_F(Loading, PrefersALoadedCopyToTheFoldersAndThoseToTheSystem) {
  for (const char* name : {"libm.so.6", "libanl.so.1"}) std::ofstream(folder_ / name) << "broken";
  EXPECT_NO_THROW(SharedLibrary({"libm.so.6"}, ""));
  EXPECT_TRUE(throws([] { SharedLibrary({"libanl.so.1"}, ""); }, {folder_ / "libanl.so.1"}));
}

TEST(Folders, AreOnlyTheAbsoluteOnes) {
  setenv("PAIRSUM_TEST_FOLDERS", "/a::b:/c d:.", 1);
  EXPECT_EQ(folders_in("PAIRSUM_TEST_FOLDERS"), (std::vector<std::string>{"/a", "/c d"}));
  EXPECT_TRUE(folders_in("PAIRSUM_TEST_UNSET").empty());
}

}  // namespace
}  // namespace pairsum::test
