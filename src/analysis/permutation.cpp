#include "analysis/permutation.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/bounds.hpp"
#include "analysis/rows.hpp"
#include "analysis/splits/splits.hpp"
#include "core/synthetic.hpp"
#include "engine/reductions/totals.hpp"

namespace pairsum::analysis {
namespace {

constexpr Index kLargestWeight = std::numeric_limits<std::int8_t>::max();
// Fewer weights than this are not worth waking threads for.
constexpr Index kLeastSharedWork = 65'536;
// A control in float64 takes at most 256 MiB of each rank.
constexpr Index kMostControlValues = Index{1} << 25;
// A feature of a sample's pair costs about as much as this many columns of a product's pair.
constexpr Index kSlowness = 16;

// Uniform in [0, count), to within count / 2⁶⁴.
Index below(std::uint64_t word, Index count) {
  return static_cast<Index>(__extension__ static_cast<unsigned __int128>(word) * count >> 64U);
}

// Selection sampling: a point joins with the probability wanted / left. It needs one pass, no
// memory and no branch. It stops at the point `end`.
template <class Take>
void select(std::uint64_t stream, Index wanted, Index points, Index end, const Take& take) {
  for (Index point = 0; point < end; ++point) {
    const auto joins =
        static_cast<Index>(below(random_word(stream, point), points - point) < wanted);
    take(point, joins);
    wanted -= joins;
  }
}

struct Forms {
  std::vector<double> quadratic{};  // wᵀ·D·w for each split
  std::vector<double> linear{};     // uᵀ·r for each split
};

// `deviations` is r less its mean at the engine's own rows, so that its product with the weights is
// step·uᵀ·r. That is summed in fixed point, as two limbs, so that the ranks' shares do not matter.
Forms forms_of(const engine::Runtime& runtime, engine::Job& job, engine::Engine& engine,
               const Splits& splits, const std::vector<double>& deviations,
               const PermutationTest& test) {
  constexpr std::string_view kDrawing = "drawing permutations";
  constexpr int kLowBits = 46;
  const Index count = test.options.permutations + 1;
  const Range own = engine.own_rows();
  const int threads = host_threads(*runtime.device);
  double largest = 0;
  for (const double value : deviations) largest = std::max(largest, std::abs(value));
  largest = from_bits(engine::greatest_of(runtime, static_cast<Index>(bits_of(largest)), kDrawing));
  const int exponent = largest > 0 ? 61 - std::ilogb(largest) : 0;
  std::vector<std::int64_t> fixed(own.size());
  std::ranges::transform(deviations, fixed.begin(),
                         [&](double value) { return std::llrint(std::ldexp(value, exponent)); });
  std::vector<std::array<std::int64_t, 2>> limbs(count,
                                                 {-1, 0});  // The low one is -1 until it is drawn.
  const auto draw = [&](Index split, std::span<std::int8_t> weights) {
    splits.fill(split, weights, own.begin);
    Wide sum = 0;
    for (Index point = 0; point < own.size(); ++point) sum += Wide{fixed[point]} * weights[point];
    limbs[split] = {static_cast<Index>(sum & ((Wide{1} << kLowBits) - 1)),
                    static_cast<Index>(sum >> kLowBits)};
  };

  Forms forms{engine.quadratic_forms(
      job, count, [&](Range columns, Range rows, std::span<std::int8_t> weights) {
#pragma omp parallel for num_threads(threads) if (std::ssize(weights) > kLeastSharedWork)
        for (Index column = 0; column < columns.size(); ++column) {
          draw(columns.begin + column, weights.subspan(column * rows.size(), rows.size()));
        }
      })};

  // The engine does not ask for the splits that a checkpoint holds.
  runtime.ranks->agree(kDrawing, [&] {
    std::vector<std::int8_t> scratch(threads * own.size());
#pragma omp parallel for num_threads(threads) if (count * own.size() > kLeastSharedWork)
    for (Index split = 0; split < count; ++split) {
      if (limbs[split][0] < 0)
        draw(split, std::span(scratch).subspan(omp_get_thread_num() * own.size(), own.size()));
    }
  });
  runtime.ranks->allreduce(limbs[0].data(), 2 * count, comm::Reduce::sum, kDrawing);
  for (const auto [low, high] : limbs) {
    const auto sum = static_cast<double>(high * (Wide{1} << kLowBits) + low);
    forms.linear.push_back(std::ldexp(sum, -exponent) / splits.step());
  }
  return forms;
}

// The κ above: the unbiased form's divisors n(n-1) leave a part of the statistic that is linear.
double linear_share(double first, double second) {
  const double within_first = 1 / (first * (first - 1));
  const double within_second = 1 / (second * (second - 1));
  return 2 * (within_second - within_first) /
         ((first + second) * (2 / (first * second) + within_first + within_second));
}

// Scores the splits of one pool, whose entries add up to `total`.
class Judge {
 public:
  Judge(const PermutationTest& test, bool unbiased, Index count, double total, Precision precision)
      : sign_(farness_sign(test.metric)), tolerance_(tolerance(precision)) {
    const auto points = static_cast<double>(count);
    const auto first = static_cast<double>(test.first);
    const double second = points - first;
    const Splits splits(test.first, count - test.first, 0);
    offset_ = (splits.first_weight() * first + splits.second_weight() * second) /
              (splits.step() * points);
    kappa_ = unbiased ? linear_share(first, second) : 0;
    // Over random splits, errors of tol·D in the entries move uᵀ·D·u by about tol·mean(D)·‖u‖², and
    // errors in r move the correction by about tol·mean(D)·‖u‖·2·|offset|·N. The margin is 4 times
    // that, with errors at the promised limit. A worst case over all splits would be N times as
    // wide, and in float32 would swallow the whole null distribution.
    const double norm = std::sqrt(first * second / points);
    spread_ = error_scale(test.metric, total / (points * points)) * norm *
              (norm + 2 * std::abs(offset_) * points);
  }

  [[nodiscard]] double offset() const { return offset_; }

  // From uᵀ·D·u and uᵀ·r.
  [[nodiscard]] double score(double quadratic, double linear) const {
    return sign_ * (kappa_ * linear - quadratic);
  }

  // `cancelled` is the size of any terms of float64 that the scores are small differences of.
  void count(double score, double observed, Tally& counts, double cancelled = 0) const {
    const double margin = 4 * tolerance_ * (spread_ + std::abs(observed)) +
                          8 * std::numeric_limits<double>::epsilon() * cancelled;
    if (score - observed >= -margin) ++counts.reached;
    if (std::abs(score - observed) <= margin) ++counts.close;
  }

 private:
  double sign_;
  double tolerance_;
  double offset_ = 0;
  double kappa_ = 0;
  double spread_ = 0;
};

PValue p_value_from(const Tally& counts, Index permutations) {
  return {.value = static_cast<double>(1 + counts.reached) / static_cast<double>(1 + permutations),
          .blurred = counts.close > 1 && 10 * counts.close > counts.reached};
}

}  // namespace

Splits::Splits(Index first, Index second, std::uint64_t seed)
    : first_(first), second_(second), seed_(seed) {
  double least = std::numeric_limits<double>::infinity();
  for (Index gap = 1; gap <= 2 * kLargestWeight; ++gap) {
    const Index down = (2 * gap * first + first + second) / (2 * (first + second));
    const Index up = gap - down;
    const double left_over =
        static_cast<double>(std::abs(up * first - down * second)) / static_cast<double>(gap);
    if (up <= kLargestWeight && down <= kLargestWeight && left_over < least) {
      least = left_over;
      first_weight_ = static_cast<std::int8_t>(up);
      second_weight_ = static_cast<std::int8_t>(-down);
    }
  }
}

void Splits::fill(Index split, std::span<std::int8_t> weights, Index from) const {
  if (split == 0 || weights.empty()) {
    std::ranges::fill(weights, second_weight_);
    std::fill_n(weights.begin(), std::clamp<Index>(first_ - from, 0, std::ssize(weights)),
                first_weight_);
    return;
  }
  const Splits copy = *this;  // a store of a byte could alias this object's members
  select(random_word(seed_, split), first_, first_ + second_, from + std::ssize(weights),
         [&](Index point, Index joins) {
           weights[std::max<Index>(point - from, 0)] =
               static_cast<std::int8_t>(copy.second_weight_ + joins * copy.step());
         });
}

void Splits::list_second(Index split, std::span<std::int32_t> places) const {
  auto next = places.begin();
  select(random_word(seed_, split), first_, first_ + second_, first_ + second_,
         [&](Index point, Index joins) {
           if (joins == 0) *next++ = static_cast<std::int32_t>(point);
         });
}

PValue p_value(const engine::Runtime& runtime, engine::Job& job, engine::Engine& engine,
               const PermutationTest& test) {
  const auto points = static_cast<double>(engine.points());
  std::vector<double> deviations(engine.own_rows().size());
  const double total =
      engine.apply(job, {}, {deviations.data(), Memory::host, std::ssize(deviations), true});
  for (double& value : deviations) value -= total / points;

  const Splits splits(test.first, engine.points() - test.first, test.options.seed);
  const Forms forms = forms_of(runtime, job, engine, splits, deviations, test);

  // The weights are w = step·(u + offset·1).
  const double step = splits.step();
  const Judge judge(test, test.options.unbiased, engine.points(), total, engine.precision());
  const double offset = judge.offset();
  const auto score = [&](Index split) {
    const double centred = forms.quadratic[split] / (step * step) -
                           2 * offset * forms.linear[split] - offset * offset * total;
    return judge.score(centred, forms.linear[split]);
  };
  const double observed = score(0);
  Tally counts;
  for (Index split = 1; split <= test.options.permutations; ++split) {
    judge.count(score(split), observed, counts);
  }
  return p_value_from(counts, test.options.permutations);
}

std::vector<std::int32_t> small_groups(const Groups& groups, Index control, Index dim,
                                       Index permutations) {
  const Index controls = groups.sizes[control];
  if (controls * dim > kMostControlValues) return {};
  const auto n = static_cast<double>(controls);
  const auto splits = static_cast<double>(permutations);
  const auto pair = static_cast<double>(kSlowness * (dim + kFormulaCost));
  std::vector<std::int32_t> small;
  double saved = 0;
  for (std::int32_t group = 0; group < std::ssize(groups.sizes); ++group) {
    const auto m = static_cast<double>(groups.sizes[group]);
    const double by_products = (n + m) * (n + m) * (splits + 2 * static_cast<double>(dim));
    const double by_samples = m * (splits * m / 2 + 2 * n) * pair;
    if (m >= n || by_samples >= by_products) continue;
    small.push_back(group);
    saved += by_products - by_samples;
  }
  if (saved <= n * n * pair) small.clear();
  return small;
}

std::vector<PValue> p_values(const engine::Runtime& runtime, engine::Job& job,
                             engine::Engine& engine, const PermutationTest& test,
                             std::int32_t control, std::vector<std::int32_t> groups) {
  const int threads = host_threads(*runtime.device);
  const auto draw = [&](Index size, Range range, std::span<std::int32_t> samples) {
    const Splits splits(test.first, size, test.options.seed);
#pragma omp parallel for num_threads(threads) if (range.size() * test.first > kLeastSharedWork)
    for (Index i = 0; i < range.size(); ++i) {
      splits.list_second(1 + range.begin + i, samples.subspan(i * size, size));
    }
  };
  const auto count_form = [&](const PoolSums& pool, bool unbiased, Tally& counts) {
    const Index points = test.first + pool.size;
    const Judge judge(test, unbiased, points, pool.total, engine.precision());
    // u is this share, less 1 in the second sample.
    const double share = static_cast<double>(pool.size) / static_cast<double>(points);
    const auto score = [&](const SampleSums& sample) {
      const double linear = share * pool.total - sample.rows;
      return judge.score(sample.within - share * sample.rows + share * linear, linear);
    };
    const double observed = score(pool.group);
    const double cancelled = share * pool.group.rows + pool.group.within;
    for (const SampleSums& sample : pool.samples) {
      judge.count(score(sample), observed, counts, cancelled);
    }
  };
  const auto count = [&](const PoolSums& pool, SplitCounts& counts) {
    count_form(pool, false, counts[0]);
    if (pool.size > 1) count_form(pool, true, counts[1]);
  };
  const SplitRequest request{.control = control,
                             .groups = std::move(groups),
                             .splits = test.options.permutations,
                             .draw = draw,
                             .count = count,
                             .pairs = [&](Index size) { return pairs_in_test(test.first + size); }};
  std::vector<PValue> result;
  for (const SplitCounts& counts : count_splits(job.state(), engine.prepared(), request)) {
    result.push_back(
        p_value_from(counts[test.options.unbiased ? 1 : 0], test.options.permutations));
  }
  return result;
}

}  // namespace pairsum::analysis
