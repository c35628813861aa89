// What a command is: its grammar, its help, and the function that runs it.
#pragma once

#include <cstddef>
#include <vector>

namespace pairsum::cli {

class Session;

enum ExitStatus : int {
  kDone = 0,
  kFailure = 1,
  kBadInput = 2,
  kCheckFailed = 3,
  kStopped = 75,
};

struct Flag {
  const char* name;   ///< Such as "json", or "output,o" with a short form.
  const char* value;  ///< What help calls the value; empty for a switch.
  const char* help;
  bool repeats = false;          ///< It may be given with several values.
  const char* preset = nullptr;  ///< The value that it has if it is not given.
};

struct FlagGroup {
  const char* title;
  std::vector<Flag> flags;
};

struct Command {
  const char* name;
  const char* summary;  ///< One line.
  const char* usage;
  std::size_t fewest_files = 1;
  std::size_t most_files = 1;
  std::vector<FlagGroup> flags;
  const char* examples;
  /// Runs on every rank.
  ExitStatus (*run)(Session& session);
};

Command matvec_command();
Command nearest_command();
Command cluster_command();
Command solve_command();
Command bench_command();
Command silhouette_command();
Command energy_command();
Command medoid_command();
Command devices_command();
Command selftest_command();

}  // namespace pairsum::cli
