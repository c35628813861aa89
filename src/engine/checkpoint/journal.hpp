// A job's checkpoint over its life: what is left to replay, and what there is to save.
#pragma once

#include <optional>
#include <span>

#include "core/atomic_file.hpp"
#include "core/checkpoint_claim.hpp"
#include "core/stopwatch.hpp"
#include "engine/checkpoint/format1.hpp"
#include "engine/runtime/agreement.hpp"
#include "engine/runtime/buffers.hpp"
#include "engine/runtime/views.hpp"

namespace pairsum::engine {

/// The state of a product under way.
struct Snapshot {
  GridSizes sizes{};
  std::vector<Stored<Row>> orders{};
  Partial partial{};
};

/// Collective. A matrix's part in the text that a fingerprint is taken of.
std::string describe_input(const Runtime& runtime, const MatrixView& view, Precision precision);

class Journal {
 public:
  /// Collective. Refuses a path that cannot be written, and a file that is not this job's. A file
  /// that `may_replace` is known to hold a finished job of the same caller.
  Journal(const Runtime& runtime, const Options& options, const std::string& identity,
          std::span<const MatrixView> inputs, bool may_replace);

  /// Collective. An `Operator` calls it first, since its files of format 1 need more to be read.
  void begin_product(const ProductInputs& product);

  [[nodiscard]] bool resumed() const { return resumed_; }
  [[nodiscard]] const Checkpoint& contents() const { return contents_; }

  /// Collective. The results of the next batch, cut to at most `most_columns`, if it was finished.
  /// They must have this name.
  const Entry* replay(const std::string& name, Index most_columns);
  /// The saved state of the next batch, cut to at most `most_columns`, if it was under way.
  std::optional<Partial> take_partial(Index most_columns);
  /// That of the next batch, finished or under way, or else nothing.
  [[nodiscard]] std::string next_name() const;
  /// Whether the next pass is the one that was under way.
  [[nodiscard]] bool resumes_next() const {
    return replayed_ == contents_.entries.size() && !contents_.partials.empty();
  }
  /// That of the pass under way, if any.
  [[nodiscard]] std::string name_under_way() const {
    return contents_.partials.empty() ? "" : contents_.partials.front().name;
  }
  /// The sizes of the pass under way, if its sets have these numbers of points.
  [[nodiscard]] std::optional<GridSizes> sizes_for(const std::vector<Index>& counts) const;
  void record(Entry entry);
  /// Replaces the entry that was recorded or replayed last, if there is one.
  void amend(Entry entry);

  /// Collective. For contents that do not fit the job, in spite of their fingerprint.
  [[noreturn]] void refuse_contents() const;

  /// The time between saves. It is never less than a save takes, so at least half is left for work.
  [[nodiscard]] double interval() const { return std::max(every_seconds_, save_seconds_); }
  [[nodiscard]] bool due() const { return since_save_.seconds() >= interval(); }

  /// Collective. A failure is an `Error` if the save is `vital`, and otherwise a warning.
  void save(const std::function<Snapshot()>& snapshot, bool vital);
  /// Collective. Saves the finished job, unless it was short and has no file.
  void close();

 private:
  void adopt(Checkpoint found);
  /// Collective. Each rank writes what it holds, if all can reach the file. Returns what went
  /// wrong.
  std::string write();

  const Runtime& runtime_;
  std::string path_;
  double every_seconds_;
  std::optional<CheckpointClaim> claim_{};  ///< On rank 0.
  std::optional<AtomicFile> file_{};        ///< On rank 0.
  Checkpoint contents_{};
  std::optional<std::ifstream> unread_{};  ///< On rank 0, until it is parsed.
  bool awaits_product_ = false;
  std::size_t replayed_ = 0;
  bool resumed_ = false;
  bool on_disk_ = false;
  bool changed_ = false;
  Stopwatch age_{};
  Stopwatch since_save_{};
  double save_seconds_ = 0;
};

}  // namespace pairsum::engine
