#include "analysis/permutation.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "analysis/bounds.hpp"
#include "analysis/groups.hpp"
#include "analysis/rows.hpp"
#include "core/synthetic.hpp"

namespace pairsum::analysis {
namespace {

constexpr Index kLargestWeight = std::numeric_limits<std::int8_t>::max();
// Fewer weights than this are not worth waking threads for.
constexpr Index kLeastSharedWork = 65'536;

// Uniform in [0, count), to within count / 2⁶⁴.
Index below(std::uint64_t word, Index count) {
  return static_cast<Index>(__extension__ static_cast<unsigned __int128>(word) * count >> 64U);
}

struct Forms {
  std::vector<double> quadratic{};  // wᵀ·D·w for each split
  std::vector<double> linear{};     // uᵀ·r for each split
};

// `deviations` is r less its mean, so that its product with the weights is step·uᵀ·r.
Forms forms_of(const engine::Runtime& runtime, engine::Job& job, engine::Engine& engine,
               const Splits& splits, const std::vector<double>& deviations,
               const PermutationTest& test) {
  const Index count = test.options.permutations + 1;
  const Index points = engine.points();
  const int threads = host_threads(*runtime.device);
  Forms forms{.linear = std::vector<double>(count, NAN)};
  const auto draw = [&](Index split, std::span<std::int8_t> weights) {
    splits.fill(split, weights);
    double sum = 0;
    for (Index point = 0; point < points; ++point) sum += deviations[point] * weights[point];
    forms.linear[split] = sum / splits.step();
  };

  forms.quadratic =
      engine.quadratic_forms(job, count, [&](Range columns, std::span<std::int8_t> weights) {
#pragma omp parallel for num_threads(threads) if (std::ssize(weights) > kLeastSharedWork)
        for (Index column = 0; column < columns.size(); ++column) {
          draw(columns.begin + column, weights.subspan(column * points, points));
        }
      });

  // Only rank 0 is asked for splits, and not for those that a checkpoint holds.
  runtime.ranks->agree("drawing permutations", [&] {
    if (runtime.ranks->rank() != 0) return;
    std::vector<std::int8_t> scratch(threads * points);
#pragma omp parallel for num_threads(threads) if (count * points > kLeastSharedWork)
    for (Index split = 0; split < count; ++split) {
      if (!std::isnan(forms.linear[split])) continue;
      draw(split, std::span(scratch).subspan(omp_get_thread_num() * points, points));
    }
  });
  comm::broadcast(*runtime.ranks, forms.linear, "drawing permutations");
  return forms;
}

// The κ above: the unbiased form's divisors n(n-1) leave a part of the statistic that is linear.
double linear_share(double first, double second) {
  const double within_first = 1 / (first * (first - 1));
  const double within_second = 1 / (second * (second - 1));
  return 2 * (within_second - within_first) /
         ((first + second) * (2 / (first * second) + within_first + within_second));
}

}  // namespace

Splits::Splits(Index first, Index second, std::uint64_t seed) : first_(first), seed_(seed) {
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

void Splits::fill(Index split, std::span<std::int8_t> weights) const {
  if (split == 0) {
    std::fill(weights.begin(), weights.begin() + first_, first_weight_);
    std::fill(weights.begin() + first_, weights.end(), second_weight_);
    return;
  }
  // Selection sampling: a point joins with the probability wanted / left. It needs one pass, no
  // memory and no branch.
  const std::uint64_t stream = random_word(seed_, split);
  const Index points = std::ssize(weights);
  const Splits copy = *this;  // a store of a byte could alias this object's members
  Index wanted = first_;
  for (Index point = 0; point < points; ++point) {
    const auto joins =
        static_cast<Index>(below(random_word(stream, point), points - point) < wanted);
    weights[point] = static_cast<std::int8_t>(copy.second_weight_ + joins * copy.step());
    wanted -= joins;
  }
}

PValue p_value(const engine::Runtime& runtime, engine::Job& job, engine::Engine& engine,
               const PermutationTest& test) {
  const auto points = static_cast<double>(engine.points());
  const auto first = static_cast<double>(test.first);
  const double second = points - first;

  std::vector<double> deviations(engine.points());
  const double total = engine.apply(job, {}, {.data = deviations.data()});
  for (double& value : deviations) value -= total / points;

  const Splits splits(test.first, engine.points() - test.first, test.options.seed);
  const Forms forms = forms_of(runtime, job, engine, splits, deviations, test);

  // The weights are w = step·(u + offset·1).
  const double step = splits.step();
  const double offset =
      (splits.first_weight() * first + splits.second_weight() * second) / (step * points);
  const double kappa = test.options.unbiased ? linear_share(first, second) : 0;
  const auto score = [&](Index split) {
    const double centred = forms.quadratic[split] / (step * step) -
                           2 * offset * forms.linear[split] - offset * offset * total;
    return farness_sign(test.metric) * (kappa * forms.linear[split] - centred);
  };

  // Over random splits, errors of tol·D in the entries move uᵀ·D·u by about tol·mean(D)·‖u‖², and
  // errors in r move the correction by about tol·mean(D)·‖u‖·2·|offset|·N. The margin is 4 times
  // that, with errors at the promised limit. A worst case over all splits would be N times as wide,
  // and in float32 would swallow the whole null distribution.
  const double norm = std::sqrt(first * second / points);
  const double spread = error_scale(test.metric, total / (points * points)) * norm *
                        (norm + 2 * std::abs(offset) * points);
  const double observed = score(0);
  const double margin = 4 * tolerance(engine.precision()) * (spread + std::abs(observed));

  Index reached = 0;
  Index close = 0;
  for (Index split = 1; split <= test.options.permutations; ++split) {
    const double excess = score(split) - observed;
    if (excess >= -margin) ++reached;
    if (std::abs(excess) <= margin) ++close;
  }
  return {.value =
              static_cast<double>(1 + reached) / static_cast<double>(1 + test.options.permutations),
          .blurred = close > 1 && 10 * close > reached};
}

std::vector<double> q_values(std::span<const double> p_values) {
  const Index count = std::ssize(p_values);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return p_values[a] < p_values[b]; });
  std::vector<double> result(count);
  double least = 1;
  for (Index place = count; place > 0; --place) {
    const Index test = order[place - 1];
    least =
        std::min(least, p_values[test] * (static_cast<double>(count) / static_cast<double>(place)));
    result[test] = least;
  }
  return result;
}

}  // namespace pairsum::analysis
