#include "cli/cut_input.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>

#include "cli/command.hpp"
#include "cli/text.hpp"

namespace pairsum::cli {
namespace {

struct Watched {
  std::string path;
  struct stat status;
  std::string message;  // A signal handler may not allocate.
};

std::vector<Watched> watched;
struct sigaction earlier {};
std::atomic_flag telling;

bool has_changed(const Watched& file) {
  struct stat now {};
  return stat(file.path.c_str(), &now) != 0 || now.st_size != file.status.st_size ||
         now.st_mtim.tv_sec != file.status.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != file.status.st_mtim.tv_nsec;
}

void on_bus_error(int number) {
  for (const Watched& file : watched) {
    if (!has_changed(file)) continue;
    while (telling.test_and_set()) pause();  // Another thread is ending the process.
    [[maybe_unused]] const auto written =
        write(STDERR_FILENO, file.message.data(), file.message.size());
    _exit(kFailure);
  }
  sigaction(number, &earlier, nullptr);
  raise(number);
}

}  // namespace

void explain_cut_inputs(const std::vector<std::string>& paths) {
  static std::mutex turn;  // Ranks may be threads.
  const std::lock_guard lock(turn);
  for (const std::string& path : paths) {
    if (std::ranges::count(watched, path, &Watched::path) > 0) continue;
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    watched.push_back(
        {path, status,
         fmt::format("pairsum: error: {}: was cut short or overwritten while it was being read; "
                     "run again once it is written, and leave it alone during the run\n",
                     printable(path))});
  }
  struct sigaction action {};
  action.sa_handler = on_bus_error;
  struct sigaction replaced {};
  sigaction(SIGBUS, &action, &replaced);
  if (replaced.sa_handler != on_bus_error) earlier = replaced;
}

}  // namespace pairsum::cli
