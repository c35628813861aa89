// One run of one command on one rank.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "analysis/verify.hpp"
#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "core/checkpoint_claim.hpp"
#include "engine/engine.hpp"
#include "pairsum/context.hpp"
#include "pairsum/options.hpp"

namespace pairsum::cli {

class Session {
 public:
  /// Collective. `since_start` began with the program.
  Session(const Arguments& arguments, Context context, const Stopwatch& since_start);

  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  /// With progress and stop requests.
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] engine::Runtime& runtime() const { return *engine::Runtime::of(context_); }
  [[nodiscard]] bool is_root() const { return context_.rank() == 0; }

  /// Collective: rank 0 does the work, and all ranks share its failure.
  void on_root(std::string_view what, const std::function<void()>& work) const;

  /// The same for each rank's own work, if it has any.
  void on_each(std::string_view what, const std::function<void()>& work) const;

  /// For checking a result of these options, on all ranks together.
  [[nodiscard]] analysis::Method method(const Report& report) const;

  /// The time that MPI and the devices took to start, and the time since then.
  [[nodiscard]] double starting_seconds() const { return starting_seconds_; }
  [[nodiscard]] double seconds() const { return watch_.seconds(); }
  [[nodiscard]] double reading_seconds() const { return reading_seconds_; }
  /// Those that this rank sent on the way.
  [[nodiscard]] Index reading_bytes() const { return reading_bytes_; }
  void finish_reading(double seconds) {
    reading_seconds_ = seconds;
    reading_bytes_ = runtime().bytes_sent;
  }
  /// Before `conclude`.
  [[nodiscard]] double writing_seconds() const { return writing_seconds_; }
  void add_writing(double seconds) { writing_seconds_ += seconds; }

 private:
  const Arguments& arguments_;
  Options options_;
  Context context_;
  std::optional<CheckpointClaim> claim_;  // On rank 0, until the checkpoint has been removed.
  double starting_seconds_;
  Stopwatch watch_;
  double reading_seconds_ = 0;
  Index reading_bytes_ = 0;
  double writing_seconds_ = 0;
};

}  // namespace pairsum::cli
