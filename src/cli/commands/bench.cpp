#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "analysis/rows.hpp"
#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/text.hpp"
#include "core/synthetic.hpp"
#include "engine/engine.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

enum class Data : std::uint8_t { uniform, clusters, outlier, curve };
constexpr std::array<std::string_view, 4> kDataNames{"uniform", "clusters", "outlier", "curve"};

constexpr double kOutlier = 1e6;
constexpr Index kDefaultRuns = 100;
// Without --runs, slow runs are fewer: those that fit in this time, but at least 3.
constexpr double kDefaultSeconds = 20;

struct Plan {
  Index points;
  Index dim;
  Index columns;
  std::optional<Index> targets;
  std::optional<Index> runs;
  Data data;
  std::uint64_t seed;
  std::optional<std::pair<int, int>> slice;
  bool from_file;  // The points, and so their numbers, come from a file.
};

std::optional<std::pair<int, int>> slice_of(const Arguments& arguments) {
  if (!arguments.has("rank-slice")) return std::nullopt;
  const std::string text = arguments.text("rank-slice");
  const std::size_t slash = text.find('/');
  const Index rank = parse_integer(text.substr(0, slash)).value_or(-1);
  const Index ranks =
      slash == std::string::npos ? 0 : parse_integer(text.substr(slash + 1)).value_or(0);
  if (rank < 0 || rank >= ranks || ranks > std::numeric_limits<int>::max()) {
    arguments.refuse("rank-slice", "R/P with R from 0 to P - 1, such as 3/8");
  }
  if (arguments.has("verify")) {
    throw InputError("--rank-slice computes only a part of y, so --verify cannot check it");
  }
  return std::pair{static_cast<int>(rank), static_cast<int>(ranks)};
}

Plan plan_of(const Arguments& arguments, Precision precision) {
  const Plan plan{.points = arguments.integer("points", 1).value_or(5000),
                  .dim = arguments.integer("dim", 1).value_or(100),
                  .columns = arguments.integer("columns", 1).value_or(1),
                  .targets = arguments.integer("targets", 1),
                  .runs = arguments.integer("runs", 1),
                  .data = static_cast<Data>(arguments.choice("data", kDataNames)),
                  .seed = arguments.seed(),
                  .slice = slice_of(arguments),
                  .from_file = !arguments.files().empty()};
  for (const char* flag : {"points", "dim", "targets", "data"}) {
    if (plan.from_file && arguments.has(flag)) {
      throw InputError(
          fmt::format("--{} is for generated points; leave out either it or the file", flag));
    }
  }
  const double rows =
      static_cast<double>(plan.points) + static_cast<double>(plan.targets.value_or(0));
  const double bytes = rows * (static_cast<double>(plan.dim) + static_cast<double>(plan.columns)) *
                       (precision == Precision::f32 ? 4 : 8);
  if (bytes > static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))) {
    throw InputError(
        fmt::format("the generated data, {:.3g} GB, does not fit in this host's memory; lower "
                    "--points, --dim or --columns",
                    bytes / 1e9));
  }
  return plan;
}

// On rank 0. Targets are drawn with the points, so that they share their clusters.
struct Generated {
  std::shared_ptr<const void> owner{};
  MatrixView points{};
  MatrixView targets{};
  MatrixView alpha{};
};

template <class T>
Generated generate_as(const Plan& plan, int threads) {
  const Index coordinates =
      plan.from_file ? 0 : (plan.points + plan.targets.value_or(0)) * plan.dim;
  const auto values = std::make_shared<std::vector<T>>(coordinates + plan.points * plan.columns);
  const std::span<T> points = std::span(*values).first(coordinates);
  const std::span<T> alpha = std::span(*values).subspan(coordinates);
  constexpr std::array kKinds{Synthetic::uniform, Synthetic::clusters, Synthetic::uniform,
                              Synthetic::curve};
  generate(kKinds.at(static_cast<std::size_t>(plan.data)), plan.seed, plan.dim, points, threads);
  generate(Synthetic::uniform, ~plan.seed, plan.columns, alpha, threads);
  if (plan.data == Data::outlier) {
    std::fill_n(&points[plan.points / 2 * plan.dim], plan.dim, static_cast<T>(kOutlier));
  }
  const T* targets = points.data() + (plan.targets ? plan.points * plan.dim : 0);
  return {values, matrix_view(points.data(), plan.points, plan.dim),
          matrix_view(targets, plan.targets.value_or(plan.points), plan.dim),
          matrix_view(alpha.data(), plan.points, plan.columns)};
}

// Alpha and y where a solver would keep them between products: in the device's memory, on rank 0.
class Resident {
 public:
  Resident() = default;
  Resident(Device& device, const Generated& data)
      : y_count_(data.targets.rows * data.alpha.columns),
        alpha_memory_(device.allocate(data.alpha.rows * data.alpha.row_stride)),
        y_memory_(device.allocate(y_count_ * Index{sizeof(double)})),
        alpha_(data.alpha) {
    device.copy(alpha_memory_.get(), alpha_.data, alpha_.rows * alpha_.row_stride);
    device.wait();
    alpha_.data = alpha_memory_.get();
    alpha_.memory = device.is_host() ? Memory::host : Memory::device;
  }

  [[nodiscard]] const MatrixView& alpha() const { return alpha_; }
  [[nodiscard]] Output y() const { return {data_of<double>(y_memory_), alpha_.memory}; }

  [[nodiscard]] std::vector<double> fetch_y(Device& device) const {
    return engine::download<double>(device, y_memory_.get(), y_count_);
  }

 private:
  Index y_count_ = 0;
  Buffer alpha_memory_;
  Buffer y_memory_;
  MatrixView alpha_;
};

struct Measurement {
  double total = 0;
  double setup_seconds = 0;
  double warm_up_seconds = 0;
  std::vector<double> runs{};  // seconds, rising
  Report report{};

  [[nodiscard]] double median() const {
    return (runs[(runs.size() - 1) / 2] + runs[runs.size() / 2]) / 2;
  }
};

// The first run makes connections and loads code; a few more let clocks and caches settle. It
// returns rank 0's latest time, so that all ranks plan alike.
double warm_up(comm::Ranks& group, const std::function<double()>& timed_run) {
  constexpr double kLongRunSeconds = 3;
  constexpr double kSettleSeconds = 0.1;
  const auto shared_run = [&] {
    double seconds = timed_run();
    group.broadcast(&seconds, sizeof seconds, 0, "warming up");
    return seconds;
  };
  double latest = shared_run();
  if (latest > kLongRunSeconds) return latest;
  double spent = 0;
  for (int run = 0; run < 10 && spent < kSettleSeconds; ++run) {
    latest = shared_run();
    spent += latest;
  }
  return latest;
}

Measurement measure(const Session& session, const Plan& plan, const Generated& data,
                    const Resident& resident) {
  const Options options = options_of(session.arguments());
  Measurement result;
  const Stopwatch setup;
  engine::Job setup_job(session.context(), options, "bench", {});
  engine::Engine engine(setup_job,
                        {.points = data.points,
                         .targets = plan.targets ? std::optional(data.targets) : std::nullopt,
                         .slice = plan.slice});
  session.runtime().device->wait();
  result.setup_seconds = setup.seconds();

  const auto timed_run = [&](engine::Job& job) {
    const Stopwatch watch;
    result.total = engine.apply(job, resident.alpha(), resident.y());
    session.runtime().device->wait();
    return watch.seconds();
  };
  const Stopwatch warming;
  const double estimate = warm_up(*session.runtime().ranks, [&] { return timed_run(setup_job); });
  result.warm_up_seconds = warming.seconds();
  const Timings before = setup_job.finish().timings;

  const Index runs = plan.runs.value_or(
      static_cast<Index>(std::clamp<double>(kDefaultSeconds / estimate, 3, kDefaultRuns)));
  engine::Job job(session.context(), options, "bench", {});
  for (Index run = 0; run < runs; ++run) result.runs.push_back(timed_run(job));
  std::sort(result.runs.begin(), result.runs.end());
  result.report = job.finish();
  result.report.pairs_computed /= runs;
  result.report.timings.reading += before.reading;
  result.report.timings.preparing += before.preparing;
  result.report.timings.broadcast += before.broadcast;
  return result;
}

void describe(const Plan& plan, const Measurement& result, Outcome& outcome) {
  const Index targets = plan.targets.value_or(plan.points);
  const double rate =
      static_cast<double>(plan.points) * static_cast<double>(targets) / result.median() / 1e9;
  const std::string_view data =
      plan.from_file ? "file" : kDataNames.at(static_cast<std::size_t>(plan.data));
  outcome.set("total", result.total);
  outcome.set("seconds_per_run", result.median());
  outcome.set("gpairs_per_second", rate);
  outcome.set("runs", std::ssize(result.runs));
  outcome.set("fastest_run_seconds", result.runs.front());
  outcome.set("slowest_run_seconds", result.runs.back());
  outcome.set("setup_seconds", result.setup_seconds);
  outcome.set("warm_up_seconds", result.warm_up_seconds);
  outcome.set("data", data);
  outcome.set("seed", plan.seed);

  outcome.line("rate", fmt::format("{:.{}f} Gpair/s", rate, rate < 10 ? 3 : 1));
  outcome.line("run",
               fmt::format("{}: the median of {}, from {} to {}", duration_text(result.median()),
                           result.runs.size(), duration_text(result.runs.front()),
                           duration_text(result.runs.back())));
  outcome.line("before", fmt::format("set-up {}, warm-up {}", duration_text(result.setup_seconds),
                                     duration_text(result.warm_up_seconds)));
  if (plan.slice) {
    const auto [rank, ranks] = *plan.slice;
    outcome.set("rank_slice", std::vector{rank, ranks});
    outcome.line("slice", fmt::format("only the share of rank {} of {}; the rate is that of {} "
                                      "such ranks with no network",
                                      rank, ranks, ranks));
  }
  outcome.line("total", fmt::format("{} ({}, seed {})", result.total, data, plan.seed));
  outcome.product_shape(plan.points, plan.dim, targets, plan.columns);
  outcome.method(result.report);
}

ExitStatus run_bench(Session& session) {
  Plan plan = plan_of(session.arguments(), session.options().precision);
  std::optional<Files> files;
  if (plan.from_file) {
    plan.points = files.emplace(session, Files::Output::numbers, false).points().rows;
    plan.dim = files->points().columns;
  }
  Device& device = *session.runtime().device;
  Generated data;
  Resident resident;
  session.on_root("generating the points", [&] {
    const int threads = analysis::host_threads(device);
    data = session.options().precision == Precision::f32 ? generate_as<float>(plan, threads)
                                                         : generate_as<double>(plan, threads);
    if (files) data.points = data.targets = files->points();
    resident = Resident(device, data);
  });
  Measurement result;
  session.runtime().ranks->guard([&] { result = measure(session, plan, data, resident); });

  return conclude(
      session,
      [&](Outcome& outcome) {
        describe(plan, result, outcome);
        outcome.set("device", device.diagnose().text);
        outcome.line("device", device.diagnose().text);
      },
      [&] {
        return analysis::verify_product(
            data.targets, data.points, data.alpha,
            session.is_root() ? resident.fetch_y(device) : std::vector<double>(),
            session.method(result.report));
      });
}

}  // namespace

Command bench_command() {
  return {.name = "bench",
          .summary = "Time the product on generated points, or on those of a file",
          .usage = "pairsum bench [POINTS] [--points N] [--dim D] [--columns K] [--runs R]",
          .fewest_files = 0,
          .flags = with_common_flags(
              {{"points", "N", "Points (default: 5000)"},
               {"dim", "D", "Features of each point (default: 100)"},
               {"columns", "K", "Columns of alpha (default: 1)"},
               {"targets", "M", "Separate targets (default: the points themselves)"},
               {"runs", "R", "Timed runs (default: 100, or as many as fit in 20 s)"},
               {"data", "KIND",
                "uniform (default), clusters (20 tight ones, with duplicates), outlier (uniform, "
                "with one point at 1e6) or curve (a noisy curve)"},
               {"seed", "S", "For the points and alpha (default: 0)"},
               {"rank-slice", "R/P", "Time only the share of rank R of P"},
               kVerifyFlag}),
          .examples =
              "  pairsum bench\n"
              "  mpirun -np 8 pairsum bench --points 1000000 --precision f32 --runs 5\n"
              "  pairsum bench --points 1000000 --rank-slice 3/64 --json\n"
              "  pairsum bench X.npy --metric gaussian\n",
          .run = run_bench};
}

}  // namespace pairsum::cli
