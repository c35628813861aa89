// What a command prints, as text or as JSON, with the parts that all commands share.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/verify.hpp"
#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/session.hpp"
#include "io/write.hpp"

namespace pairsum::cli {

/// Rank 0 alone fills one, since only it has the inputs.
class Outcome {
 public:
  explicit Outcome(const Session& session)
      : session_(session), computed_seconds_(session.seconds() - session.writing_seconds()) {}

  /// Each is for one of the two forms only.
  void set(const std::string& key, const Json& value) { json_.set(key, value); }
  /// `element` is called by `print`.
  void set_array(const std::string& key, Index count, JsonDocument::Element element) {
    json_.set_array(key, count, std::move(element));
  }
  void line(std::string_view title, std::string_view text);
  void block(const std::string& text) { text_ += text; }
  void groups(const std::vector<std::string>& names, const Groups& groups);

  /// Each is for both forms.
  void shape(Index points, Index dim, std::string_view more = "");
  void product_shape(Index points, Index dim, Index targets, Index columns);
  void method(const Report& report);
  void verification(const analysis::Verification& verification);

  /// Says that a check failed. The result is still printed, but the status is `kCheckFailed`.
  void fail(std::string_view message);

  /// For a run that a later one can continue. Otherwise `conclude` removes the checkpoint.
  void keep_checkpoint() { keeps_checkpoint_ = true; }
  [[nodiscard]] bool keeps_checkpoint() const { return keeps_checkpoint_; }

  /// Prints, adding the keys that every command has.
  [[nodiscard]] ExitStatus print();

 private:
  void timings(const Timings& seconds, double total);

  const Session& session_;
  double computed_seconds_;  // When the result was ready.
  std::optional<Timings> timings_;
  JsonDocument json_;
  std::string text_;
  std::optional<Precision> precision_;
  bool failed_ = false;
  bool keeps_checkpoint_ = false;
};

/// With the columns of `model`, and no values yet. A single column is called `stem`, and those that
/// the model does not name are `stem` with a number.
io::Result result_like(const io::Matrix& model, const io::Strings& row_names,
                       const std::string& stem);

/// Collective: on rank 0, `fill` writes the command's files and describes its result, which is then
/// printed. In between, all ranks `verify` it if that was asked for. Other ranks return `kDone`.
ExitStatus conclude(const Session& session, const std::function<void(Outcome&)>& fill,
                    const std::function<analysis::Verification()>& verify = {});

}  // namespace pairsum::cli
