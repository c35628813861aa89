// A command's files: its inputs read, and its outputs proven writable before any computing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/session.hpp"
#include "core/atomic_file.hpp"
#include "io/read.hpp"
#include "io/write.hpp"

namespace pairsum::cli {

/// On several ranks, large inputs are local (own_rows.hpp), and so are the results by point.
class Files {
 public:
  /// Who writes to -o.
  enum class Output { numbers, left_to_the_command };

  /// Collective. Unless it `shares` rows, rank 0 has all inputs.
  explicit Files(Session& session, Output output = Output::numbers, bool shares = true);

  /// On rank 0.
  [[nodiscard]] const io::Inputs& inputs() const { return inputs_; }
  /// On rank 0: with the shape of all points, and perhaps without their values.
  [[nodiscard]] const MatrixView& outline() const { return inputs_.points.view; }

  /// Each is empty if it was not given.
  [[nodiscard]] const MatrixView& points() const { return points_; }
  [[nodiscard]] const MatrixView& other_points() const { return others_; }
  [[nodiscard]] const MatrixView& alpha() const { return alpha_; }

  struct Labeling {
    std::vector<std::int64_t> codes{};  ///< Of the rows that this rank gives.
    std::vector<std::string> names{};   ///< By code, on rank 0.
  };
  /// Those of --labels, and last those of --within. Without any there is an empty one.
  [[nodiscard]] const std::vector<Labeling>& labelings() const { return labelings_; }
  [[nodiscard]] const Labeling& labels() const { return labelings_.front(); }

  /// It appears only with `commit`, so that a full disk replaces none of a command's outputs.
  void stage_plot(const std::string& svg);
  void commit();

  /// The file of an output's flag, or null if this rank has none.
  [[nodiscard]] io::ResultFile* file(const std::string& flag);

  /// To -o, if it was given. It commits all outputs.
  void write(const io::Result& result);

 private:
  void open(const Arguments& arguments, io::Request request, Output output);

  std::map<std::string, io::ResultFile> outputs_;  ///< By flag.
  std::optional<AtomicFile> plot_;
  io::Inputs inputs_{};
  MatrixView points_{};
  MatrixView others_{};
  MatrixView alpha_{};
  std::vector<Labeling> labelings_;
};

/// Whether a result is written to stdout, which then takes nothing else.
bool has_result_on_stdout(const Arguments& arguments);

/// A finished job's checkpoint holds its result. Call this once that is safe elsewhere.
void remove_checkpoint(const std::string& path);

}  // namespace pairsum::cli
