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

/// Rank 0 has everything, and another rank only the points that it can map at no cost, from which a
/// sharded run reads its share. But each rank decodes its own rows of large points, where it can.
class Files {
 public:
  /// Who writes to -o.
  enum class Output { numbers, left_to_the_command };

  /// Whether the work comes back to the points, or loads them once.
  enum class Use { again, once };

  /// Collective.
  explicit Files(Session& session, Output output = Output::numbers, Use use = Use::again);

  /// Collective. Makes large points local, so that no result by point is on all ranks. Unless all
  /// can map the points, rank 0 gives every row.
  void share_rows();
  /// Collective. Of rank 0's labels, those of the rows that this rank gives.
  [[nodiscard]] std::vector<std::int64_t> own_labels(const io::Labels* labels) const;

  [[nodiscard]] const io::Inputs& inputs() const { return inputs_; }
  /// They may be local.
  [[nodiscard]] const MatrixView& points() const { return points_; }
  /// On rank 0: with the shape of all points, and perhaps without their values.
  [[nodiscard]] const MatrixView& outline() const { return inputs_.points.view; }
  /// Each is empty if it was not given.
  [[nodiscard]] const MatrixView& other_points() const { return others_; }
  [[nodiscard]] const MatrixView& alpha() const { return alpha_; }
  [[nodiscard]] const io::Labels* labels() const {
    return inputs_.labels ? &*inputs_.labels : nullptr;
  }
  [[nodiscard]] const std::vector<std::string>& label_names() const { return label_names_; }

  /// It appears only with `commit`, so that a full disk replaces none of a command's outputs.
  void stage_plot(const std::string& svg);
  void commit();

  /// The file of an output's flag, or null if this rank has none.
  [[nodiscard]] io::ResultFile* file(const std::string& flag);

  /// To -o, if it was given. It commits all outputs.
  void write(const io::Result& result);

 private:
  void open(const Arguments& arguments, io::Request request, Output output);
  void read(const Arguments& arguments, const io::Request& request);
  /// Returns false unless all ranks now have their own rows.
  bool read_own_rows(io::Request& request);
  void map_on_other_ranks(const io::Request& request);

  Session& session_;
  bool may_shard_;
  bool may_share_;  ///< Whether the ranks may each take their own rows.
  std::map<std::string, io::ResultFile> outputs_;  ///< By flag.
  std::optional<AtomicFile> plot_;
  io::Inputs inputs_{};
  MatrixView points_{};
  io::Matrix other_points_{};
  MatrixView others_{};
  MatrixView alpha_{};
  std::vector<std::string> label_names_;
};

/// Whether a result is written to stdout, which then takes nothing else.
bool has_result_on_stdout(const Arguments& arguments);

/// A finished job's checkpoint holds its result. Call this once that is safe elsewhere.
void remove_checkpoint(const std::string& path);

}  // namespace pairsum::cli
