#include "engine/harness.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "core/metric.hpp"
#include "core/reference.hpp"
#include "pairsum/operator.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

class Shared : public testing::Environment {
 public:
  void TearDown() override {
    alone.reset();
    world.reset();
  }

  ContextOptions options() {
    ContextOptions listening = context_options();
    listening.on_message = [this](const std::string& text) { messages += text + '\n'; };
    return listening;
  }

  std::optional<Context> world;
  std::optional<Context> alone;
  std::string messages;
};

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): GoogleTest owns it.
auto* const shared = static_cast<Shared*>(testing::AddGlobalTestEnvironment(new Shared));

}  // namespace

const Context& world() {
  return shared->world ? *shared->world : shared->world.emplace(MPI_COMM_WORLD, shared->options());
}

const Context& alone() {
  return shared->alone ? *shared->alone : shared->alone.emplace(shared->options());
}

std::string take_messages() { return std::exchange(shared->messages, {}); }

std::string gram_kernel() {
  const char* wanted = std::getenv("PAIRSUM_TEST_GRAM_KERNEL");
  if (!on_gpu()) return "gram";
  return wanted != nullptr ? wanted : "portable";
}

Result multiply(const Context& context, const Inputs& inputs, const Options& options) {
  Operator matrix = inputs.targets.rows > 0
                        ? Operator(context, inputs.targets.view(), inputs.points.view(), options)
                        : Operator(context, inputs.points.view(), options);
  Result result;
  result.y.resize(matrix.targets() * std::max<Index>(inputs.alpha.columns, 1));
  result.total =
      matrix.apply(inputs.alpha.rows > 0 ? inputs.alpha.view() : MatrixView{}, {result.y.data()});
  result.report = matrix.report();
  return result;
}

void expect_accurate(const Result& result, const Inputs& inputs, const Options& options) {
  if (world_rank() != 0) return;
  ReferenceProblem problem{.points = inputs.points.view(),
                           .metric = options.metric,
                           .bandwidth = result.report.bandwidth.value_or(1),
                           .precision = result.report.precision,
                           .bandwidths = options.bandwidths,
                           .coordinates = options.coordinates};
  if (inputs.targets.rows > 0) problem.targets = inputs.targets.view();
  const Index columns = std::max<Index>(inputs.alpha.columns, 1);
  const Index count = std::ssize(result.y) / columns;
  std::vector<Index> rows;
  for (Index row = count - 1; row >= 0; row -= count / 40 + 1) rows.push_back(row);
  const std::vector<Exact> exact =
      reference_sums(problem, inputs.alpha.rows > 0 ? inputs.alpha.view() : MatrixView{}, rows);
  for (Index i = 0; i < std::ssize(exact); ++i) {
    const double value = result.y[rows[i / columns] * columns + i % columns];
    ASSERT_LE(exact[i].error_of(value), tolerance(problem.precision))
        << "row " << rows[i / columns] << ", column " << i % columns << ": " << value << " for "
        << exact[i].value;
  }
  long double size = 0;
  for (const double value : result.y) size += std::abs(value);
  EXPECT_LE(std::abs(result.total - std::accumulate(result.y.begin(), result.y.end(), 0.0L)),
            1e-15 * size);
}

testing::AssertionResult same_bits(const std::vector<double>& a, const std::vector<double>& b) {
  if (a.size() != b.size()) return testing::AssertionFailure() << "the sizes differ";
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::bit_cast<std::uint64_t>(a[i]) != std::bit_cast<std::uint64_t>(b[i])) {
      return testing::AssertionFailure() << "element " << i << ": " << a[i] << " and " << b[i];
    }
  }
  return testing::AssertionSuccess();
}

void expect_same_bits(const Result& a, const Result& b) {
  EXPECT_TRUE(same_bits(a.y, b.y));
  EXPECT_TRUE(same_bits({a.total}, {b.total}));
}

Index least_limit(const std::function<void(Index limit)>& work) {
  Range search{1, Index{1} << 32};
  while (search.end > search.begin + search.begin / 20 + 1) {
    const auto limit = static_cast<Index>(
        std::ceil(std::sqrt(static_cast<double>(search.begin) * static_cast<double>(search.end))));
    try {
      work(limit);
      search.end = limit;
    } catch (const InputError&) {
      search.begin = limit;
    }
  }
  return search.end;
}

testing::AssertionResult refuses(const std::function<void()>& work,
                                 std::initializer_list<std::string> parts) {
  try {
    work();
  } catch (const InputError& error) {
    for (const std::string& part : parts) {
      if (std::strstr(error.what(), part.c_str()) == nullptr) {
        return testing::AssertionFailure() << "no '" << part << "' in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it was accepted";
}

}  // namespace pairsum::test
