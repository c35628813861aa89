// Maximum likelihood. The mean and the signal variance have closed forms, so the search is over
// the logarithms of the bandwidth and the ridge alone.
//
// It adds up the exact likelihoods of *blocks* of points, as if those were independent. Some hold
// all points of a small region, and others every 8th, 64th, ... of a larger one, so that each scale
// is seen. The blocks grow as the search narrows, and a small problem ends as one block.
#include <fmt/format.h>

#include <cmath>

#include "core/metric.hpp"
#include "core/remedy.hpp"
#include "engine/points/shape.hpp"
#include "engine/runtime/local.hpp"
#include "engine/schedule/budget.hpp"
#include "solver/process/cholesky.hpp"
#include "solver/process/process.hpp"
#include "solver/process/simplex.hpp"

namespace pairsum::solver {
namespace {

constexpr Index kSmallBlock = 256;
constexpr Index kLargeBlock = 1024;
constexpr double kMostFittedRidge = 1e6;
constexpr double kNearEdge = 0.1;  ///< In the logarithm.
/// Smaller gains in the log-likelihood mean nothing.
constexpr double kLeastGain = 0.02;
constexpr double kGainByChance = 3;
/// About as many evaluations as a search takes, for the progress.
constexpr double kEvaluations = 60;

/// The blocks of at most `size` of so many points, as cells of one point each.
std::vector<std::vector<Range>> blocks_of(Index points, Index size) {
  std::vector<std::vector<Range>> blocks;
  for (Index stride = 1;; stride = std::min(8 * stride, ceil_div(points, size))) {
    const Index regions = ceil_div(points, size * stride);
    const Index used = std::min<Index>(regions, size == kSmallBlock   ? 4
                                                : size == kLargeBlock ? 8
                                                                      : 2);
    for (Index i = 0; i < used; ++i) {
      const Range region = run_of(i * regions / used, size * stride, points);
      blocks.push_back(single_cells(region, stride));
    }
    if (regions == 1) return blocks;
  }
}

/// A column of values, which the search sees as (value - offset) / spread.
struct Scale {
  double offset = 0;
  double spread = 0;
};

class Fit {
 public:
  Fit(const Context& context, const MatrixView& points, const MatrixView& values, Ledger& ledger,
      const SolveOptions& request, const Options& options)
      : runtime_(*engine::Runtime::of(context)),
        ledger_(ledger),
        request_(request),
        metric_(options.metric),
        job_(context, for_products(options, Precision::f64), "fit", {}),
        sites_(runtime_, points, "points", checked_features(points, options), options),
        values_(copy_to_host(runtime_, values, "values")),
        value_rows_(engine::holders_of(runtime_, values)[runtime_.ranks->rank()]),
        columns_(engine::greatest_of(runtime_, values_.empty() ? 0 : values.columns, "fitting")),
        dense_(open_dense(runtime_)),
        cholesky_(runtime_, *dense_, largest_block(sites_.size(), sites_.dim)) {
    for (Index c = 0; c < columns_; ++c) scales_.push_back(scale_of(values, c));
    // Below this, rounding would keep the solve from its tolerance.
    least_.y = std::log(std::max(1e-10, 1e-13 * static_cast<double>(sites_.size())));
    most_.y = std::log(kMostFittedRidge);
    if (!options.bandwidth && options.bandwidths.empty()) find_lengths();
  }

  bool run(SolveOptions& request, Options& options) {
    const Vertex best = within_range(search());
    const std::vector<double> found = evaluate(best);
    request.ridge = found[1];
    if (has_open_bandwidth()) options.bandwidth = found[2] * sites_.unit;
    request.mean.assign(found.begin() + 3, found.begin() + 3 + columns_);
    if (request.signal_variance.empty())
      request.signal_variance.assign(found.begin() + 3 + columns_, found.end());
    bool noiseless = best.y < least_.y + kNearEdge;
    for (Index c = 0; c < columns_; ++c) {
      const double noise =
          request.ridge * request.signal_variance[c] / std::pow(scales_[c].spread, 2);
      noiseless = noiseless || std::log(noise) < least_.y + kNearEdge;
    }
    note_edges(best, noiseless, evaluate({best.x, most_.y})[0] - found[0]);
    return engine::greatest_of(runtime_, noiseless ? 1 : 0, "fitting") == 0 &&
           request_.signal_variance.empty();
  }

 private:
  /// With many features, most points of a block lie at its border, so it must be larger.
  static Index largest_block(Index points, Index dim) {
    return points <= 2 * kMostExactPoints || dim > 4 ? std::min(points, kMostExactPoints)
                                                     : kLargeBlock;
  }

  /// Refuses what the solve would, and a fit that memory cannot hold.
  Index checked_features(const MatrixView& points, const Options& options) {
    const engine::Shape shape = engine::agree_on_shape(runtime_, {.points = points}, options);
    const Index bytes = Cholesky::bytes_for(largest_block(shape.sources, shape.dim)) +
                        32 * ceil_div(shape.sources, runtime_.ranks->size()) * (shape.dim + 1);
    engine::require_memory(runtime_, bytes - engine::spare_bytes(runtime_, options.memory_limit, 0),
                           "the fit");
    return shape.dim;
  }

  /// Collective. Row-major.
  [[nodiscard]] std::vector<double> values_of(const std::vector<Index>& rows) const {
    std::vector<double> found(rows.size() * columns_);
    for (Index i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] < value_rows_.begin || rows[i] >= value_rows_.end) continue;
      std::copy_n(&values_[(rows[i] - value_rows_.begin) * columns_], columns_,
                  &found[i * columns_]);
    }
    engine::join_disjoint(runtime_, found);
    return found;
  }

  /// Collective. Brings every rank the points and values of the blocks of this size.
  void take_blocks(Index size) {
    blocks_ = blocks_of(sites_.size(), size);
    std::vector<Index> rows;
    std::vector<double> points;
    for (std::vector<Range>& block : blocks_) {
      for (Range& cell : block) {
        const bool held = engine::overlap(cell, sites_.held).size() > 0;
        rows.push_back(held ? sites_.rows[cell.begin - sites_.held.begin] : 0);
        points.resize(rows.size() * sites_.dim);
        if (held) std::ranges::copy(sites_.at(cell), points.end() - sites_.dim);
        cell = {std::ssize(rows) - 1, std::ssize(rows)};
      }
    }
    engine::join_disjoint(runtime_, rows);
    engine::join_disjoint(runtime_, points);
    points_ = engine::upload(*runtime_.device, points);
    block_values_ = values_of(rows);
  }

  [[nodiscard]] Scale scale_of(const MatrixView& values, Index column) const {
    const auto mean_of = [&](auto term) {
      std::vector<long double> sum{0};  // Its range holds the square of any double.
      engine::in_turns(runtime_, sum, [&] {
        for (Index at = column; at < std::ssize(values_); at += columns_)
          sum[0] += term(values_[at]);
      });
      return sum[0] / sites_.size();
    };
    const double first = values_of({0})[column];
    Scale scale;
    scale.offset = request_.mean.empty()
                       ? first + mean_of([&](long double value) { return value - first; })
                       : request_.mean[column];
    scale.spread =
        std::sqrt(mean_of([&](long double value) { return std::pow(value - scale.offset, 2); }));
    if (scale.spread > 1e-140 && scale.spread < 1e140) return scale;
    const std::string fault =
        sites_.size() == 1 ? "has 1 sample, which shows no variance to fit; pass more points, or"
        : scale.spread == 0
            ? "is constant, which leaves no variance to fit; leave it out, or"
            : fmt::format("varies by {:.2g}, too much or little to square; rescale it, or",
                          scale.spread);
    engine::refuse(runtime_, fmt::format("{}: column {} (counting from 0) {} give {}",
                                         engine::name_of(values, "values"), column, fault,
                                         option_text("ridge")));
  }

  /// The tree's nodes show the points' scales, whatever clusters and outliers there are.
  void find_lengths() {
    std::vector<std::uint64_t> keys;  // They rise as the diagonals fall.
    for (const double diagonal : sites_.diagonals) {
      if (diagonal > 0) keys.push_back(~bits_of(diagonal));
    }
    const Index nodes = engine::in_rank_order(runtime_, std::ssize(keys)).back().end;
    if (nodes == 0) {
      engine::refuse(runtime_, "all points are equal, which leaves no bandwidth to fit; give " +
                                   option_text("bandwidth"));
    }
    std::ranges::sort(keys);
    const auto diagonal = [&](Index wider) { return from_bits(~nth_key(runtime_, keys, wider)); };
    lengths_.clear();
    for (Index node = 1; node <= nodes; node *= 4)
      lengths_.push_back(std::log(diagonal(node - 1) / 2));
    const double widest = diagonal(0);
    least_.x = std::log(std::max(diagonal(nodes - 1) / 16, 1e-120 * widest));
    most_.x = std::log(1000 * widest);
  }

  [[nodiscard]] bool has_open_bandwidth() const { return least_.x < most_.x; }

  [[nodiscard]] Vertex within_range(const Vertex& at) const {
    return {std::clamp(at.x, least_.x, most_.x), std::clamp(at.y, least_.y, most_.y)};
  }

  /// A block's log-determinant, and with ⟨a, b⟩ = aᵀ·A⁻¹·b its ⟨1, 1⟩, and ⟨1, v⟩ and ⟨v, v⟩ for
  /// each column v.
  void measure(const std::vector<Range>& block, const KernelEntries& kernel, double ridge,
               double* sums) {
    std::vector<double> rows;
    for (const Range& cell : block) {
      rows.push_back(1);
      for (Index c = 0; c < columns_; ++c) {
        const double value = block_values_[cell.begin * columns_ + c];
        rows.push_back((value - scales_[c].offset) / scales_[c].spread);
      }
    }
    cholesky_.factor(kernel, data_of<double>(points_), block, ridge);
    sums[0] = cholesky_.log_determinant();
    rows = cholesky_.whiten(rows);
    for (const double* row = rows.data(); row < rows.data() + rows.size(); row += 1 + columns_) {
      sums[1] += row[0] * row[0];
      for (Index c = 0; c < columns_; ++c) {
        sums[2 + 2 * c] += row[0] * row[1 + c];
        sums[3 + 2 * c] += row[1 + c] * row[1 + c];
      }
    }
  }

  /// Over all blocks, which the ranks share.
  std::vector<double> measure_all(double ridge, double bandwidth) {
    KernelEntries kernel = sites_.kernel;
    if (has_open_bandwidth()) kernel.formula = formula_of(metric_, bandwidth);
    comm::Ranks& ranks = *runtime_.ranks;
    const Index width = 2 + 2 * columns_;
    std::vector<double> sums(blocks_.size() * width);
    for (Index b = ranks.rank(); b < std::ssize(blocks_); b += ranks.size()) {
      measure(blocks_[b], kernel, ridge, &sums[b * width]);
    }
    std::vector<std::int64_t> bits(sums.size());
    std::ranges::transform(sums, bits.begin(), [](double sum) { return bits_of(sum); });
    ranks.allreduce(bits.data(), std::ssize(bits), comm::Reduce::sum, "fitting");
    sums.assign(width, 0);
    for (Index i = 0; i < std::ssize(bits); ++i) sums[i % width] += from_bits(bits[i]);
    return sums;
  }

  /// The negated log-likelihood up to a constant, the ridge, the bandwidth, each column's mean, and
  /// each column's signal variance.
  std::vector<double> evaluate(const Vertex& at) {
    double count = 0;
    for (const std::vector<Range>& block : blocks_) count += static_cast<double>(block.size());
    const double pairs = count * static_cast<double>(blocks_[0].size());
    job_.expect_pairs(pairs * std::max(kEvaluations - evaluations_++, kEvaluations / 6));
    return ledger_.take(job_, "fit", pairs, [&] {
      std::vector<double> found{0, std::exp(at.y), std::exp(at.x)};
      found.resize(3 + 2 * columns_);
      const std::vector<double> sums = measure_all(found[1], found[2]);
      for (Index c = 0; c < columns_; ++c) {
        const auto [offset, spread] = scales_[c];
        const double mean = request_.mean.empty() ? sums[2 + 2 * c] / sums[1] : 0;
        const double square = sums[3 + 2 * c] - mean * sums[2 + 2 * c];
        // The noise has a floor too. Otherwise exact values would lower it by way of the signal.
        const double variance = request_.signal_variance.empty()
                                    ? std::max(square / count, std::exp(least_.y - at.y))
                                    : request_.signal_variance[c] / (spread * spread);
        found[0] += (sums[0] + count * std::log(variance) + square / variance) / 2;
        found[3 + c] = offset + mean * spread;
        found[3 + columns_ + c] = variance * spread * spread;
      }
      return found;
    });
  }

  Vertex search() {
    // Outside the range, a gentle slope leads back to it.
    const auto loss = [this](double x, double y) {
      const Vertex inside = within_range({x, y});
      return evaluate(inside)[0] + kLeastGain * (std::abs(x - inside.x) + std::abs(y - inside.y));
    };
    // The values may pass for smooth and noisy, and also for rough and exact.
    take_blocks(kSmallBlock);
    Vertex best;
    for (const double ridge : {1e-5, 1e-2, 1.0}) {
      Vertex start;
      for (const double length : lengths_) {
        const Vertex tried{length, std::log(ridge), loss(length, std::log(ridge))};
        if (tried.value < start.value) start = tried;
      }
      best = std::ranges::min(best, minimise(loss, start, 1, kLeastGain), {}, &Vertex::value);
    }
    const auto refine = [&](Index size) {
      take_blocks(size);
      evaluations_ = 0;
      best = within_range(best);
      // A ridge that is too small to matter has no slope, so it starts at the largest that serves.
      const double level = loss(best.x, best.y) + kGainByChance;
      while (best.y < 0 && loss(best.x, best.y + 2) < level) best.y += 2;
      best = minimise(loss, best, 0.25, kLeastGain);
    };
    refine(kLargeBlock);
    if (largest_block(sites_.size(), sites_.dim) > kLargeBlock) refine(kMostExactPoints);
    return best;
  }

  /// The `gain` is over the largest ridge.
  void note_edges(const Vertex& best, bool noiseless, double gain) const {
    if (gain < kGainByChance) {
      return runtime_.say("the values look like noise alone, so the fitted settings mean little");
    }
    const auto note = [&](const char* edge, const char* meaning) {
      runtime_.say(fmt::format("the fit ended at {} that it tries: {}", edge, meaning));
    };
    if (noiseless) note("the least noise", "the values seem to be exact");
    if (!has_open_bandwidth()) return;
    if (best.x < least_.x + kNearEdge)
      note("the least bandwidth", "near points' values are unrelated");
    if (best.x > most_.x - kNearEdge)
      note("the largest bandwidth", "the values show at most a trend");
  }

  const engine::Runtime& runtime_;
  Ledger& ledger_;
  SolveOptions request_;
  Metric metric_;
  engine::Job job_;
  Sites sites_;
  std::vector<double> values_;
  Range value_rows_;
  Index columns_;
  std::unique_ptr<Dense> dense_;
  Cholesky cholesky_;
  std::vector<Scale> scales_;
  // x is the bandwidth's logarithm, or 0 if that is given, and y is the ridge's.
  Vertex least_;
  Vertex most_;
  std::vector<double> lengths_{0};          ///< The x that the search starts from.
  std::vector<std::vector<Range>> blocks_;  ///< Their cells are places in the next two.
  Buffer points_;
  std::vector<double> block_values_;
  double evaluations_ = 0;  ///< With these blocks.
};

}  // namespace

bool fit_settings(const Context& context, const MatrixView& points, const MatrixView& values,
                  Ledger& ledger, SolveOptions& request, Options& options) {
  return Fit(context, points, values, ledger, request, options).run(request, options);
}

}  // namespace pairsum::solver
