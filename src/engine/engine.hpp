// The engine as its clients see it: products with the matrix D of some points.
// Every call is collective, and returns the same bits on every rank and for any number of ranks.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/host_device.hpp"
#include "core/stopwatch.hpp"
#include "engine/checkpoint/stored.hpp"
#include "engine/rows.hpp"
#include "engine/runtime/agreement.hpp"
#include "engine/runtime/buffers.hpp"
#include "engine/runtime/views.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"
#include "pairsum/report.hpp"

namespace pairsum::engine {

/// One request of a user: a fixed sequence of products, with one checkpoint, one progress count and
/// one report. A resumed job makes the same calls again, and the finished ones return their saved
/// results, so clients need know nothing of checkpoints.
class Job {
 public:
  /// `identity` names the request and those of its arguments that change the result but reach no
  /// engine, such as a seed. `inputs` are rank 0's matrices that the whole sequence derives from.
  /// With the options they make the checkpoint's fingerprint. A caller whose previous job finished
  /// with the same checkpoint file may have it replaced rather than refused.
  Job(const Context& context, const Options& options, const std::string& identity,
      std::span<const MatrixView> inputs, bool may_replace_checkpoint = false);
  ~Job();

  /// Announces, for progress, the targets × sources of all the products to come.
  void expect_pairs(double pairs);
  /// For long work between products: tells the progress, and throws `Stopped` if asked to.
  void poll();

  /// An iteration keeps its own state in the checkpoint of a job that makes no products. This is
  /// the state that was saved last, or nothing. One of another size is refused.
  [[nodiscard]] std::optional<Stored<double>> saved_state(Index size);
  enum class Save { when_due, stopping, finished };
  /// Replaces it by `state()`, which is collective. When `stopping`, it then throws `Stopped`.
  void save_state(Save occasion, const std::function<Stored<double>()>& state);

  /// Call it after the last product.
  [[nodiscard]] Report finish();

  struct State;
  [[nodiscard]] State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

/// Rank 0's views count; see `Operator`.
struct Problem {
  MatrixView points{};
  std::optional<MatrixView> targets{};
  /// The group of each of this rank's rows, which follow those of the ranks before it. Groups are
  /// numbered from 0. The points are then in the order of their groups, and there are no targets.
  std::optional<std::span<const std::int32_t>> groups{};
  /// For measurements: compute only the share that rank `first` of `second` would.
  std::optional<std::pair<int, int>> slice{};
  /// These override the job's, so that several engines can share one.
  std::optional<double> bandwidth{};
  std::optional<Precision> precision{};
  /// The points are prepared for a search for neighbours, and not for products.
  bool searches = false;
  /// Their frame leaves room for other points (`PreparedPoints::with_guest`).
  bool expects_guests = false;
  /// Of each target's result, if that is large and would be sharded with the points.
  Index result_bytes = 0;
};

struct PreparedPoints;

/// Fills `weights[column - columns.begin][row - rows.begin]`, on the host, for the engine's
/// `own_rows`. It is called in batches of any size, and not for the columns that a checkpoint
/// holds.
using WeightSource = std::function<void(Range columns, Range rows, std::span<std::int8_t> weights)>;

/// Products with prepared points.
class Engine {
 public:
  /// Takes the runtime and the options from `job`, and adds its set-up times to it.
  Engine(Job& job, const Problem& problem);
  /// For points that are ready.
  Engine(Job& job, std::shared_ptr<PreparedPoints> points);
  ~Engine();

  [[nodiscard]] Index targets() const;
  [[nodiscard]] Index points() const;
  [[nodiscard]] Index dim() const;
  /// Never `automatic`.
  [[nodiscard]] Precision precision() const;
  /// The bandwidth in use, under a kernel.
  [[nodiscard]] std::optional<double> bandwidth() const;

  /// As `Operator::apply` and its siblings. With `logs`, alpha and y are logarithms.
  double apply(Job& job, const MatrixView& alpha, const Output& y,
               const std::optional<Output>& gradient = std::nullopt, bool logs = false);

  /// Those of the points that this rank serves best: its share, or else all for rank 0.
  [[nodiscard]] Range own_rows() const;

  /// Zeros for the positions that this rank holds. They must not outlive the engine.
  [[nodiscard]] Rows source_vectors(Index columns) const;
  /// The product for a problem without targets, with nothing sent to or from rank 0. It is for
  /// iterations, which save their own state, so the job must have no checkpoint.
  void apply(Job& job, const Rows& alpha, Rows& y);

  /// For a client that makes passes of its own (engine/pass.hpp), or computes entries itself.
  [[nodiscard]] PreparedPoints& prepared() const;

  /// wᵀ·D·w for each of `count` columns w.
  std::vector<double> quadratic_forms(Job& job, Index count, const WeightSource& source);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pairsum::engine
