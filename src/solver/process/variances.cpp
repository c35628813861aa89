// Which bound the targets get. A sample of them is solved in full, and the bounds are tried on it,
// the cheapest first, until one is tight enough.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "core/remedy.hpp"
#include "engine/runtime/local.hpp"
#include "solver/process/bounds.hpp"

namespace pairsum::solver {
namespace {

using Targets = VarianceBounds::Targets;

/// Variances that differ by less than this share of the signal's do so by rounding.
constexpr double kVarianceRounding = 1e-11;
/// To solve for more targets one by one would take thousands of times as long as the solve.
constexpr Index kMostSolvedTargets = 65536;
/// The entries of the targets' lists of near cells that are held at once.
constexpr Index kMostListed = Index{1} << 22;
/// With more features, points that are near each other still need unlike weights.
constexpr Index kMostDimToMerge = 4;

struct Method {
  double cost = 0;  ///< For all targets, in kernel entries. One is worth about 64 operations.
  Index at_once = 0;
  std::function<std::vector<double>(Targets)> bound{};
  /// For the sample, whose targets must not help each other. An exact method has none.
  std::function<std::vector<double>(Targets)> trial{};
};

/// For a factor that is stored whole. What is free, or how many ranks there are, would change the
/// bits.
Index most_rank(const System& system) {
  const Index gpu_bytes = system.runtime().members.front().device.memory_bytes / 3;
  const Index bytes =
      system.device().is_host() ? Index{2} << 30 : std::min(Index{16} << 30, gpu_bytes);
  return std::min(system.size(), bytes / (8 * round_up(system.size(), kPanel)));
}

double excess_of(double bound, double solved) {
  return std::max(bound - solved - kVarianceRounding, 0.0) / std::max(solved, kVarianceRounding);
}

class VarianceSearch {
 public:
  VarianceSearch(const Process& process, const MatrixView& targets)
      : process_(process),
        job_(process.system.job()),
        points_(process.system.size()),
        tolerance_(process.request.variance_tolerance),
        targets_(process.sites_of(targets, "targets")),
        wanted_(engine::is_local(runtime(), targets)
                    ? engine::holders_of(runtime(), targets)[runtime().ranks->rank()]
                    : Range{0, targets_.size()}),
        bounds_(process) {}

  Variances run() {
    if (is_exact(points_, process_.request)) return by_row(apply(by_all()));
    process_.set_columns(columns_at_once(points_));
    solve_sample();
    if (std::ssize(sample_) == targets_.size())
      return by_row(engine::dealt(runtime(), {}, solved_, targets_.held));
    const std::vector<Method> all = methods();
    const Method* best = &all.front();
    double least = INFINITY;
    for (const Method& method : all) {
      const double excess = method.trial ? try_out(method) : 0;
      if (excess < least) best = &method;
      least = std::min(least, excess);
      // The margin is for the targets outside the sample.
      if (least <= tolerance_ / 2) break;
    }
    const std::vector<double> bounds = apply(*best);
    Variances found = by_row(bounds);
    const std::vector<double> sampled =
        engine::looked_up(runtime(), targets_.shares, bounds, sample_);
    for (std::size_t i = 0; i < sample_.size(); ++i)
      found.excess = std::max(found.excess, excess_of(raised(sampled[i]), solved_[i]));
    if (found.excess > tolerance_) process_.ledger.miss(advice_for(found.excess));
    return found;
  }

 private:
  [[nodiscard]] const engine::Runtime& runtime() const { return process_.system.runtime(); }
  [[nodiscard]] std::vector<double> gather(const std::vector<Row>& places) const {
    return targets_.at(runtime(), places);
  }

  /// Bounds fail where the points are densest or sparsest, so the sample spans that range.
  void solve_sample() {
    const Index count = std::min<Index>(targets_.size(), 16384);
    std::vector<Row> places(count);
    for (Index i = 0; i < count; ++i) places[i] = static_cast<Row>(i * targets_.size() / count);
    const Index size = std::min(count, process_.system.columns());
    sample_ = places;
    if (size < count) {
      const std::vector<double> reaches = process_.ledger.take(
          job_, "reaches", 0, [&] { return bounds_.reaches(gather(places), 16); });
      std::vector<Index> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](Index i) { return reaches[i]; });
      sample_.resize(size);
      for (Index i = 0; i < size; ++i) sample_[i] = places[order[i * (count - 1) / (size - 1)]];
    }
    solved_ = process_.ledger.take(
        job_, "sample", 0, [&] { return bounds_.by_solves(gather(sample_), tolerance_ / 300); });
  }

  [[nodiscard]] Method by_all() {
    const auto points = static_cast<double>(points_);
    return {points * points * (points / 192 + static_cast<double>(targets_.size()) / 64),
            kMostExactPoints, [this](Targets at) { return bounds_.by_all(at); }};
  }

  [[nodiscard]] Method by_cells(Index near, Index size) {
    const Index room = std::min(VarianceBounds::most_pooled(near, size), points_);
    const auto targets = static_cast<double>(targets_.size());
    const auto pooled = static_cast<double>(room);
    const auto points = static_cast<double>(std::clamp(2 * near * size, room, points_));
    const double groups =
        std::min(targets * static_cast<double>(near * size), 4.0 * static_cast<double>(points_)) /
        points;
    // A step takes four times as long for an entry as a product does.
    return {groups * (2 * points * points + std::pow(pooled, 3) / 192) +
                targets * (4 * points + pooled * pooled / 64),
            kMostListed / near,
            [=, this](Targets at) { return bounds_.by_cells(at, near, size, true); },
            [=, this](Targets at) { return bounds_.by_cells(at, near, size, false); }};
  }

  /// By cost.
  [[nodiscard]] std::vector<Method> methods() {
    std::vector<Method> all;
    for (Index size = 1; size <= (targets_.dim <= kMostDimToMerge ? 256 : 1); size *= 2) {
      for (Index near = 64; near <= 512 && near * size < 2 * points_ + 64; near *= 2) {
        all.push_back(by_cells(near, size));
        // Where single points would do, there is little noise. A target beside a point then needs
        // that value alone, and such targets are too rare for the sample to show.
        if (size > 1) all.back().cost += by_cells(512, 1).cost;
      }
    }
    const auto points = static_cast<double>(points_);
    const auto targets = static_cast<double>(targets_.size());
    // A job that resumes on another device must find the same methods.
    const auto most = static_cast<Index>(process_.ledger.take(job_, "most rank", 0, [&] {
      return std::vector{static_cast<double>(most_rank(process_.system))};
    })[0]);
    for (const Index rank : {512, 2048, 4096}) {
      if (rank > most) break;
      const auto bound = [=, this](Targets at) { return bounds_.by_low_rank(at, rank); };
      all.push_back(
          {points * (4 * targets + static_cast<double>(rank) * (points / 8 + targets / 32)),
           Cholesky::kRows, bound, bound});
    }
    if (most == points_ && !has_preconditioner(process_.request)) all.push_back(by_all());
    if (targets_.size() <= kMostSolvedTargets) {
      all.push_back({targets * points * points / 2, process_.system.columns(),
                     [this](Targets at) { return bounds_.by_solves(at, tolerance_ / 10); }});
    }
    std::ranges::stable_sort(all, {}, &Method::cost);
    return all;
  }

  /// The worst excess in the sample, unless the target that was worst before fails already.
  double try_out(const Method& method) {
    const std::vector<double> found = process_.ledger.take(job_, "trial", 0, [&] {
      Index worst = hardest_;
      double most = excess_of(method.trial(gather({sample_[worst]}))[0], solved_[worst]);
      const auto bounds =
          most <= tolerance_ / 2 ? method.trial(gather(sample_)) : std::vector<double>();
      for (Index i = 0; i < std::ssize(bounds); ++i) {
        const double excess = excess_of(bounds[i], solved_[i]);
        if (excess > most) worst = i;
        most = std::max(most, excess);
      }
      return std::vector{most, static_cast<double>(worst)};
    });
    hardest_ = static_cast<Index>(found[1]);
    return found[0];
  }

  /// For the held places.
  std::vector<double> apply(const Method& method) {
    std::vector<double> variances;
    for (Index first = 0; first < targets_.size(); first += method.at_once) {
      const Range part{first, std::min(first + method.at_once, targets_.size())};
      job_.expect_pairs(static_cast<double>((targets_.size() - first) * points_));
      const std::vector<double> found =
          process_.ledger.take(job_, "variances", static_cast<double>(part.size() * points_),
                               [&] { return method.bound(targets_.at(runtime(), part)); });
      const Range own = engine::overlap(part, targets_.held);
      for (Index p = own.begin; p < own.end; ++p) variances.push_back(found[p - first]);
    }
    return variances;
  }

  /// No variance is below the one that all points would leave if they lay on the target.
  [[nodiscard]] double raised(double variance) const {
    const double ridge = process_.request.ridge;
    return std::max(variance, ridge / (ridge + static_cast<double>(points_)));
  }

  [[nodiscard]] Variances by_row(std::vector<double> variances) const {
    for (double& variance : variances) variance = raised(variance);
    variances = engine::scattered(runtime(), targets_.shares, variances, targets_.rows);
    return {engine::dealt(runtime(), targets_.shares, std::move(variances), wanted_)};
  }

  [[nodiscard]] std::string advice_for(double excess) const {
    return with_remedies(
        fmt::format(
            "the variances are up to {:.2g} too high, relatively, and their tolerance is {}",
            excess, tolerance_),
        {{"allow that with {}", "variance-tolerance"},
         {targets_.size() <= kMostSolvedTargets
              ? "use a larger ridge"
              : fmt::format("pass at most {} targets at once, which can be solved in full",
                            kMostSolvedTargets)}});
  }

  const Process& process_;
  engine::Job& job_;
  Index points_;
  double tolerance_;
  Sites targets_;
  Range wanted_;  ///< The rows of the result.
  VarianceBounds bounds_;
  std::vector<Row> sample_;  ///< Places among the targets.
  std::vector<double> solved_;
  Index hardest_ = 0;  ///< Of the sample.
};

}  // namespace

Index process_bytes(const System& system, const SolveOptions& request, Index targets) {
  const Index sites =
      (system.size() + targets) * (32 * system.dim() + 32) / system.context().ranks();
  if (is_exact(system.size(), request)) return sites;
  // The iteration has four vectors, a product six and the sparse preconditioner three.
  const Index vectors =
      8 * columns_at_once(system.size()) *
      (7 * system.most_rows() + 6 * system.engine().prepared().sources().most_places());
  return vectors + (targets > 0 ? sites + 16 * kMostListed : 0);
}

Variances bound_variances(const Process& process, const MatrixView& targets) {
  return VarianceSearch(process, targets).run();
}

}  // namespace pairsum::solver
