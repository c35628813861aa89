#include "solver/checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/metric.hpp"
#include "core/remedy.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/error.hpp"
#include "pairsum/neighbours.hpp"
#include "solver/conjugate_gradients.hpp"

namespace pairsum::solver {
namespace {

/// Far beyond any use, and far from where sums of squares would overflow.
constexpr double kLargestRidge = 1e50;
/// A row's cost grows with the cube of this.
constexpr Index kMostNeighbours = 512;
/// The square of a rank must fit the libraries' 32-bit sizes.
constexpr Index kMostRank = 32768;

void check_size(const char* name, Index size, Index most) {
  if (size >= 0 && size <= most) return;
  throw InputError(
      fmt::format("the preconditioner's {} is {}; pass a number from 1 to {}", name, size, most));
}

void check_options(const SolveOptions& system, const Options& options) {
  if (!is_kernel(options.metric)) {
    throw InputError(fmt::format(
        "a solve needs a kernel, and {} is a distance, whose matrix is indefinite; choose the "
        "metric {}",
        metric_name(options.metric), metric_names(true)));
  }
  if (!(system.ridge >= 0 && system.ridge <= kLargestRidge)) {
    throw InputError(fmt::format(
        "the ridge is {}; pass a number from 0 to {}, such as the noise's share of the variance",
        system.ridge, kLargestRidge));
  }
  if (!(system.tolerance > 0 && system.tolerance < 1)) {
    throw InputError(fmt::format("the tolerance is {}; pass a relative residual between 0 and 1",
                                 system.tolerance));
  }
  if (!(system.variance_tolerance > 0 && std::isfinite(system.variance_tolerance))) {
    throw InputError(
        fmt::format("the variances' tolerance is {}; pass a share above 0, such as 0.01",
                    system.variance_tolerance));
  }
  if (system.max_iterations < 1) {
    throw InputError(
        fmt::format("the limit of iterations is {}; pass at least 1", system.max_iterations));
  }
  check_size("rank", system.rank, kMostRank);
  check_size("number of neighbours", system.neighbours, kMostNeighbours);
  const auto allows = [&](Preconditioner kind) {
    return system.preconditioner == kind || system.preconditioner == Preconditioner::automatic;
  };
  if ((system.rank > 0 && (system.neighbours > 0 || !allows(Preconditioner::low_rank))) ||
      (system.neighbours > 0 && !allows(Preconditioner::sparse))) {
    throw InputError(
        "a rank is for the low-rank preconditioner, and neighbours are for the sparse one; pass "
        "only the size of the one that you want");
  }
}

void give_each_column(const engine::Runtime& runtime, const char* name,
                      std::vector<double>& numbers, Index columns, double above) {
  const auto sound = [&](double number) { return number > above && std::isfinite(number); };
  if (!std::ranges::all_of(numbers, sound) ||
      (numbers.size() > 1 && std::ssize(numbers) != columns)) {
    engine::refuse(runtime, fmt::format("the {} is {}; pass a {} number, or one for each column of "
                                        "values, of which there are {}",
                                        name, fmt::join(numbers, ","),
                                        above < 0 ? "finite" : "positive", columns));
  }
  if (numbers.size() == 1) numbers = std::vector(columns, numbers[0]);
}

}  // namespace

std::string identity_of(const SolveOptions& system) {
  std::string text = fmt::format("solve {:016x} {:016x} {} {} {}", bits_of(system.ridge),
                                 bits_of(system.tolerance), static_cast<int>(system.preconditioner),
                                 system.rank, system.neighbours);
  // Files of a plain solve stay valid from release to release.
  if (system.fit) text += " fit";
  if (system.likelihood) text += " likelihood";
  if (system.variance_targets) text += fmt::format(" variances {}", system.variance_tolerance);
  for (const double mean : system.mean) text += fmt::format(" mean {}", mean);
  for (const double signal : system.signal_variance) text += fmt::format(" signal {}", signal);
  return text;
}

Index check_request(const engine::Runtime& runtime, const MatrixView& own_points,
                    const MatrixView& own_values, SolveOptions& system, const Options& options) {
  const MatrixView points = engine::outline_of(runtime, own_points, "points");
  const MatrixView values = engine::outline_of(runtime, own_values, "values");
  if (points.local) engine::check_own_rows(runtime, own_values, own_points.rows, "values");
  const bool root = runtime.ranks->rank() == 0;
  runtime.ranks->agree("checking the input", [&] {
    check_options(system, options);
    if (!root) return;
    engine::check_view(points, "points");
    engine::check_view(values, "values");
    if (values.rows != points.rows) {
      throw InputError(
          fmt::format("{} has {} rows, but there are {} points; pass one row for each{}",
                      engine::name_of(values, "values"), values.rows, points.rows,
                      points.local && !values.local ? ", or mark them as local" : ""));
    }
  });
  engine::require_same_options(
      runtime, fmt::format("{} {} {} {}", identity_of(system), system.max_iterations,
                           static_cast<int>(options.precision), options.checkpoint.empty()));
  if (const auto& targets = system.variance_targets) {
    engine::agree_on_shape(runtime, {.points = own_points, .targets = targets}, options);
    const Range own = engine::holders_of(runtime, *targets)[runtime.ranks->rank()];
    runtime.ranks->agree("checking the input", [&] {
      if (own.size() > 0) engine::check_elements(runtime, *targets, "targets", false, own.begin);
    });
  }
  const Index columns =
      engine::greatest_of(runtime, root ? values.columns : 0, "checking the input");
  give_each_column(runtime, "mean", system.mean, columns, -INFINITY);
  give_each_column(runtime, "signal variance", system.signal_variance, columns, 0);
  return columns;
}

void refuse_values(const System& system, const MatrixView& values, const Vectors& loaded) {
  const Index columns = loaded.columns();
  const std::vector<double> own = loaded.fetch(system.held());
  const auto bad = std::ranges::find_if_not(own, is_finite);
  const Index at = engine::least_of(
      system.runtime(),
      bad == own.end() ? kUnknownSize : system.held().begin * columns + (bad - own.begin()),
      "checking the input");
  engine::refuse_value(system.runtime(), values, "values", at / columns, at % columns);
}

void refuse_equal_points(const System& system, const MatrixView& points) {
  if (system.size() == 1) return;
  const Range own = system.held();
  std::vector<std::int64_t> others(own.size());
  std::vector<double> distances(own.size());
  nearest(system.context(), points, 1,
          {others.data(), distances.data(), Memory::host, own.size(), true},
          system.search_options());
  system.runtime().ranks->agree("checking the input", [&] {
    const Index i = std::ranges::find(distances, 0) - distances.begin();
    if (i == own.size()) return;
    throw InputError(
        fmt::format("{}: rows {} and {} (counting from 0) are equal, which makes the "
                    "matrix singular without a ridge; pass a ridge above 0, or merge "
                    "equal points",
                    engine::name_of(points, "points"), own.begin + i, others[i]));
  });
}

Index require_room_for_vectors(const System& system, Index spare) {
  const Index vectors = ConjugateGradients::kVectors + 1;  // With the values.
  const Index needed = vectors * system.most_rows() * system.columns() * 8 + system.product_bytes();
  if (needed <= spare) return spare - needed;
  engine::refuse(
      system.runtime(),
      with_remedies(
          fmt::format(
              "too little memory: each rank needs {} beside the points to iterate, but has {}",
              engine::describe_bytes(needed), engine::describe_bytes(std::max<Index>(spare, 0))),
          {{"solve for fewer columns at once"},
           {"raise {} if it is set", "memory-limit"},
           {"use {}", "precision", "f64"}}));
}

Index require_room_for(const Choice& choice, const System& system, Index spare) {
  if (choice.kind == Preconditioner::none) return spare;
  const bool sparse = choice.kind == Preconditioner::sparse;
  const auto bytes = [&](Index size) {
    return sparse ? sparse_bytes(system, size) : low_rank_bytes(system, size, spare);
  };
  if (bytes(choice.size) <= spare) return spare - bytes(choice.size);
  Index fitting = choice.size;
  while (fitting > 0 && bytes(fitting) > spare) --fitting;
  const Remedy smaller =
      fitting > 0 ? Remedy{"use {}", sparse ? "neighbours" : "rank", std::to_string(fitting)}
                  : Remedy{"use {}", "preconditioner", "none"};
  const std::string fact = fmt::format(
      "too little memory for a preconditioner of {}: each rank needs {} for it, but has {}",
      sparse ? fmt::format("{} neighbours", choice.size) : fmt::format("rank {}", choice.size),
      engine::describe_bytes(bytes(choice.size)), engine::describe_bytes(spare));
  engine::refuse(system.runtime(), with_remedies(fact, {smaller,
                                                        {"raise {} if it is set", "memory-limit"},
                                                        {"run on more ranks"}}));
}

}  // namespace pairsum::solver
