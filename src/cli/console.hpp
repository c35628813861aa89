// The program's two streams: results on stdout; notes, errors and progress on stderr.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "pairsum/options.hpp"

namespace pairsum::cli {

/// Throws `Error` if stdout does not take it.
void print(std::string_view text);

/// Writes "pairsum: message" on stderr. Any thread may call it.
void note(std::string_view message);

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Such as " 42%  310 Gpair/s  3.5 min left".
std::string progress_text(const Progress& progress);

/// A bar on a terminal, and a line now and then in a log. A short run shows neither.
class ProgressMeter {
 public:
  ProgressMeter();
  void operator()(const Progress& progress);

 private:
  bool terminal_;
  Stopwatch age_;
  double next_seconds_;
};

}  // namespace pairsum::cli
