// What the program that started this process says about the job.
#pragma once

#include <optional>
#include <string>

namespace pairsum::comm {

struct LaunchEnvironment {
  std::string launcher{};      ///< Empty if the process was started directly.
  std::optional<int> tasks{};  ///< How many processes it started, if it says.
  int task = 0;                ///< Which of them this is.
  /// The process management interface through which MPI can find the other processes.
  enum class Pmi { none, pmi, pmix } pmi = Pmi::none;

  static LaunchEnvironment read();

  [[nodiscard]] bool needs_mpi() const { return !launcher.empty() && tasks != 1; }

  /// Throws `InputError` unless `ranks` is what the launcher and PAIRSUM_EXPECT_RANKS say.
  void check(int ranks) const;
};

}  // namespace pairsum::comm
