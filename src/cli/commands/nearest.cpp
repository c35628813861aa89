#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "analysis/verify.hpp"
#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/spread_rows.hpp"
#include "cli/text.hpp"
#include "core/metric.hpp"
#include "cpu/memory.hpp"
#include "engine/neighbours.hpp"

namespace pairsum::cli {
namespace {

/// One of the two is given.
struct Query {
  std::optional<Index> k{};
  std::optional<double> radius{};
};

Query query_of(const Session& session) {
  const Arguments& arguments = session.arguments();
  if (is_kernel(session.options().metric)) {
    throw InputError(
        fmt::format("nearest takes a distance, and {} is a kernel; --metric euclidean gives the "
                    "same order",
                    metric_name(session.options().metric)));
  }
  if (arguments.has("radius")) {
    if (arguments.has("neighbours")) throw InputError("give either -k or --radius, not both");
    return {.radius = arguments.number("radius", true)};
  }
  if (!arguments.has("neighbours")) return {.k = 1};
  const std::optional<Index> k = parse_integer(arguments.text("neighbours"));
  if (k.value_or(0) >= 1) return {.k = k};
  throw InputError(
      fmt::format("-k takes a whole number of at least 1, not '{}'", arguments.text("neighbours")));
}

void open_output(const Arguments& arguments, const Query& query,
                 std::optional<io::ResultFile>& file) {
  if (arguments.has("output")) file.emplace(arguments.text("output"), /*archives=*/true);
  if (query.radius && (arguments.has("distances") || (file && file->is_array()))) {
    throw InputError(
        "--radius gives lists of different lengths, which no .npy holds; give -o a name that "
        "ends in .npz or .csv, and it has the distances too");
  }
  if (arguments.has("distances") && io::extension_of(arguments.text("distances")) != "npy") {
    io::refuse(arguments.text("distances"),
               "--distances writes only .npy; for a table with them, give -o a .csv");
  }
}

void check_count(const MatrixView* targets, const MatrixView& points, Index k) {
  const Index most = points.rows - (targets == nullptr ? 1 : 0);
  if (k <= most) return;
  io::refuse(points.name, "has {}{}, and k is {}; {}", counted(points.rows, "point"),
             targets == nullptr ? ", each of which is left out of its own neighbours" : "", k,
             most > 0 ? fmt::format("give -k {} or less", most) : "give --targets");
}

std::vector<std::int64_t> starts_of(Index rows, Index k) {
  std::vector<std::int64_t> starts(rows + 1);
  for (Index row = 0; row <= rows; ++row) starts[row] = row * k;
  return starts;
}

/// The neighbours, from their search to their files.
class Nearest {
 public:
  explicit Nearest(Session& session)
      : session_(session), query_(query_of(session)), files_(open(session)) {}

  ExitStatus run() {
    if (query_.radius) {
      search_within(*query_.radius);
    } else {
      search(query_.k.value_or(1));
    }
    const std::vector<Edge> closest = engine::concatenated(session_.runtime(), closest_edge());
    rows_->stage<double>(has("distances"), files_.file("distances"), distances_,
                         {.columns = query_.k.value_or(1)});
    if (has("output")) stage_output();
    return conclude(
        session_,
        [&](Outcome& outcome) {
          if (output_) output_->commit();
          files_.commit();
          describe(closest, outcome);
        },
        [&] {
          if (query_.k) found_.starts = starts_of(rows_->own().size(), *query_.k);
          return analysis::verify_neighbours(targets(), files_.points(),
                                             {found_.starts, indices_, distances_}, query_.radius,
                                             session_.method(found_.report));
        });
  }

 private:
  struct Edge {
    double distance;
    Index target;
    Index point;
  };

  Files open(Session& session) {
    session.on_root("checking the outputs",
                    [&] { open_output(session.arguments(), query_, output_); });
    return Files(session, Files::Output::left_to_the_command);
  }

  [[nodiscard]] bool has(const char* flag) const { return session_.arguments().has(flag); }
  [[nodiscard]] const MatrixView* targets() const {
    return has("targets") ? &files_.other_points() : nullptr;
  }

  void search_within(double radius) {
    const Context& context = session_.context();
    const Options& options = session_.options();
    found_ = has("targets") ? within_radius(context, *targets(), files_.points(), radius, options)
                            : within_radius(context, files_.points(), radius, options);
    rows_.emplace(session_, has("targets") ? *targets() : files_.points());
    found_.starts.resize(rows_->own().size() + 1);
    indices_ = std::span(found_.indices).first(found_.starts.back());
    distances_ = std::span(found_.distances).first(found_.starts.back());
    edges_.emplace(session_,
                   engine::in_rank_order(session_.runtime(), found_.starts.back())[context.rank()]);
  }

  void search(Index k) {
    const engine::Runtime& runtime = session_.runtime();
    session_.on_root("checking the input", [&] { check_count(targets(), files_.outline(), k); });
    engine::Searcher searcher =
        engine::searcher_for(session_.context(), targets(), files_.points(), session_.options(), k);
    rows_.emplace(session_, searcher.own_rows());
    const bool at_once = output_ && output_->is_archive();
    if (engine::greatest_of(runtime, at_once ? 1 : 0, "checking the outputs") != 0) {
      rows_.emplace(session_, engine::on_first_rank(runtime, rows_->all()));
    }
    runtime.ranks->agree("comparing free memory", [&] { check_room(rows_->on_this_host(), k); });
    runtime.ranks->agree("making room for the neighbours",
                         [&] { make_room(rows_->own().size(), k); });
    const NeighbourOutput room{indices_.data(), distances_.data(), Memory::host,
                               std::ssize(indices_), true};
    searcher.nearest(k, room.size > 0 ? room : NeighbourOutput{}, {"ask for fewer neighbours"});
    found_.report = searcher.job().finish();
  }

  void check_room(Index rows, Index k) const {
    constexpr double kGiB = 1 << 30;
    const double bytes = static_cast<double>(rows) * static_cast<double>(k) * 16;
    const auto available = static_cast<double>(cpu::host_memory().available);
    if (bytes > available) {
      throw InputError(fmt::format(
          "{} neighbours of {} take {:.1f} GiB, and {:.1f} GiB of memory are free; lower "
          "-k{}",
          k, counted(rows, "target"), bytes / kGiB, available / kGiB,
          has("targets") ? ", or give the targets in parts" : ""));
    }
  }

  /// A vector would touch all its pages first, on one core.
  void make_room(Index rows, Index k) {
    const auto count = static_cast<std::size_t>(rows * k);
    memory_ = cpu::allocate_aligned(rows * k * 16);
    indices_ = {data_of<std::int64_t>(memory_), count};
    distances_ = {data_of<double>(memory_) + count, count};
  }

  /// Of this rank's rows, for the summary in words. Each list starts with its closest.
  [[nodiscard]] std::vector<Edge> closest_edge() const {
    if (rows_->own().size() == 0 || distances_.empty() || has("json")) return {};
    const Index k = query_.k.value_or(1);
    Index edge = 0;
    double least = distances_[0];
    for (Index at = 0; at < std::ssize(distances_); at += k) {
      if (distances_[at] < least) least = distances_[edge = at];
    }
    const Index row =
        query_.k ? edge / k
                 : std::ranges::upper_bound(found_.starts, edge) - found_.starts.begin() - 1;
    return {{least, rows_->own().begin + row, indices_[edge]}};
  }

  /// Lists of any lengths, a run of targets at a time.
  void stage_lists() {
    constexpr Index kEdgesAtOnce = Index{1} << 17;
    const engine::Runtime& runtime = session_.runtime();
    const bool whole = engine::greatest_of(runtime, output_ && output_->is_archive() ? 1 : 0,
                                           "writing the result") != 0;
    const Index all = rows_->all();
    const Index at_once = whole ? all : ceil_div(all, edges_->all() / kEdgesAtOnce + 1);
    std::vector<std::int64_t> ends(found_.starts.begin() + 1, found_.starts.end());
    for (std::int64_t& end : ends) end += edges_->own().begin;
    for (Range rows, edges; rows.end < all;) {
      rows = {rows.end, std::min(rows.end + at_once, all)};
      std::vector<std::int64_t> starts = rows_->on_root(ends, rows, 1);
      edges = {edges.end, engine::greatest_of(runtime, starts.empty() ? 0 : starts.back(),
                                              "writing the result")};
      starts.insert(starts.begin(), edges.begin);
      for (std::int64_t& start : starts) start -= edges.begin;
      const auto indices = edges_->on_root(indices_, edges, 1);
      const auto distances = edges_->on_root(distances_, edges, 1);
      session_.on_root("writing the result", [&] { stage(rows, starts, indices, distances); });
    }
  }

  void stage(Range rows, std::span<const std::int64_t> starts,
             std::span<const std::int64_t> indices, std::span<const double> distances) {
    output_.value().stage(io::NeighbourLists{
        starts, indices, distances, files_.outline().rows, files_.inputs().target_names(),
        files_.inputs().row_names, rows.begin, rows_->all() - rows.end});
  }

  void stage_output() {
    if (query_.radius && rows_->is_spread()) return stage_lists();
    const Index k = query_.k.value_or(1);
    if (rows_->write_together(output_ ? output_->array() : nullptr, indices_, k)) return;
    const auto stage_part = [&](Range rows, const auto& indices, const auto& distances) {
      if (query_.k) found_.starts = starts_of(rows.size(), k);
      stage(rows, found_.starts, indices, distances);
    };
    rows_->stream(k, stage_part, indices_, distances_);
  }

  void describe(const std::vector<Edge>& closest, Outcome& outcome) const {
    const Index count = rows_->all();
    const Index edges = query_.k ? count * *query_.k : edges_->all();
    outcome.set("neighbours", query_.k);
    outcome.set("radius", query_.radius);
    outcome.set("edges", edges);
    outcome.set("targets", count);
    outcome.line(
        "neighbours",
        query_.k ? fmt::format("{} for each of {}", *query_.k, counted(count, "target"))
                 : fmt::format("all within {} of {}", *query_.radius, counted(count, "target")));
    outcome.line("edges", std::to_string(edges));
    if (!closest.empty()) {
      const Edge edge = std::ranges::min(closest, {}, &Edge::distance);
      outcome.line("closest", fmt::format("target {} and point {} (rows count from 0), at {}",
                                          edge.target, edge.point, edge.distance));
    }
    outcome.shape(files_.outline().rows, files_.outline().columns);
    outcome.method(found_.report);
  }

  Session& session_;
  Query query_;
  std::optional<io::ResultFile> output_{};  ///< On rank 0.
  Files files_;
  std::optional<SpreadRows> rows_{};
  std::optional<SpreadRows> edges_{};  ///< Within a radius.
  Neighbourhoods found_{};  ///< It holds the lists within a radius, and `memory_` the others.
  Buffer memory_{};
  std::span<std::int64_t> indices_{};  ///< Of this rank's rows.
  std::span<double> distances_{};
};

ExitStatus run_nearest(Session& session) { return Nearest(session).run(); }

}  // namespace

Command nearest_command() {
  return {
      .name = "nearest",
      .summary = "Find each target's exact nearest points, or all within a radius",
      .usage = "pairsum nearest POINTS [--targets FILE] [-k K | --radius R] [-o FILE]",
      .flags = with_file_flags(
          {{"neighbours,k", "K", "How many points to find for each target (default: 1)"},
           {"radius", "R", "Find all points at a distance of at most R instead"},
           {"targets", "FILE",
            "The points to find neighbours for (default: POINTS, each without its own row)"},
           {"output,o", "FILE",
            "Write the neighbours, nearest first: .npy holds their rows, .csv or .tsv is an edge "
            "list, and .npz a SciPy CSR matrix of distances"},
           {"distances", "FILE", "Write their distances as .npy"}},
          Metrics::distances_and_dot),
      .examples =
          "  pairsum nearest cells.h5ad:obsm/X_pca -k 15 -o graph.npz\n"
          "  pairsum nearest centres.npy --targets X.npy -o rows.npy --distances distances.npy\n"
          "  pairsum nearest embeddings.npy --metric cosine --radius 0.01 -o duplicates.csv\n",
      .run = run_nearest};
}

}  // namespace pairsum::cli
