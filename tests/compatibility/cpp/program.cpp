// Uses every declaration of release 0.1.0's headers. Run it on two ranks.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <numeric>
#include <pairsum/analysis.hpp>
#include <pairsum/context.hpp>
#include <pairsum/error.hpp>
#include <pairsum/export.hpp>
#include <pairsum/matrix.hpp>
#include <pairsum/operator.hpp>
#include <pairsum/options.hpp>
#include <pairsum/report.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// There is no <mpi.h> above, because the release's headers include it.
using namespace pairsum;

#ifndef PAIRSUM_API
#error "export.hpp defines PAIRSUM_API"
#endif
#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __LINE__)

namespace {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

constexpr std::int64_t kCount = 60;
constexpr std::int64_t kDim = 3;

void check(bool holds, const char* text, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s is false\n", line, text);
  std::exit(1);
}

bool close_to(double found, double exact, double tolerance = 1e-11) {
  return std::abs(found - exact) <= tolerance * std::max(1.0, std::abs(exact));
}

bool close_to(const Reals& found, const Reals& exact, double tolerance = 1e-11) {
  return std::ranges::equal(found, exact,
                            [&](double a, double b) { return close_to(a, b, tolerance); });
}

double sum_of(const Reals& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

template <class Kind, class Work>
bool throws(const Work& work) {
  try {
    work();
  } catch (const Kind& error) {
    return *error.what() != '\0';
  }
  return false;
}

/// Three groups of 20 points that lie well apart, and two columns of weights.
struct Data {
  Data() {
    for (std::int64_t i = 0; i < kCount; ++i) {
      const std::int64_t group = i / 20;
      labels.push_back(10 * group - 5);
      for (std::int64_t f = 0; f < kDim; ++f) {
        x.push_back(std::sin(static_cast<double>(i * i + 7 * f)) + (f == group ? 4 : 0));
      }
      alpha.insert(alpha.end(), {1 + std::cos(i), 1 + std::sin(i)});
    }
  }

  [[nodiscard]] MatrixView rows(std::int64_t first = 0, std::int64_t count = kCount) const {
    return matrix_view(&x[first * kDim], count, kDim);
  }
  [[nodiscard]] MatrixView weights() const { return matrix_view(alpha.data(), kCount, 2); }

  [[nodiscard]] double entry(std::int64_t i, std::int64_t j, Metric metric, double h) const {
    const double* a = &x[i * kDim];
    const double* b = &x[j * kDim];
    const auto dot = [](const double* u, const double* v) {
      return std::inner_product(u, u + kDim, v, 0.0);
    };
    const double r = std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
    const double s = r / h * std::sqrt(metric == Metric::matern32 ? 3 : 5);
    switch (metric) {
      case Metric::euclidean:
        return r;
      case Metric::sqeuclidean:
        return r * r;
      case Metric::cosine:
        return 1 - dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
      case Metric::manhattan:
        return std::abs(a[0] - b[0]) + std::abs(a[1] - b[1]) + std::abs(a[2] - b[2]);
      case Metric::gaussian:
        return std::exp(-r * r / (2 * h * h));
      case Metric::laplacian:
        return std::exp(-r / h);
      case Metric::matern32:
        return (1 + s) * std::exp(-s);
      case Metric::matern52:
        return (1 + s + s * s / 3) * std::exp(-s);
    }
    return NAN;
  }

  [[nodiscard]] Reals product(Metric metric = Metric::euclidean, double h = 1,
                              std::int64_t targets = kCount) const {
    Reals y(2 * targets);
    for (std::int64_t at = 0; at < 2 * targets; ++at) {
      for (std::int64_t j = 0; j < kCount; ++j) {
        y[at] += entry(at / 2, j, metric, h) * alpha[2 * j + at % 2];
      }
    }
    return y;
  }

  [[nodiscard]] double sum_to_group(std::int64_t i, std::int64_t group) const {
    double sum = 0;
    for (std::int64_t j = 0; j < 20; ++j) sum += entry(i, 20 * group + j, Metric::euclidean, 1);
    return sum;
  }

  [[nodiscard]] double energy_of(std::int64_t a, std::int64_t b, bool unbiased) const {
    double total = 0;
    for (std::int64_t i = 0; i < 20; ++i) {
      total += 2 * sum_to_group(20 * a + i, b) / 400 -
               (sum_to_group(20 * a + i, a) + sum_to_group(20 * b + i, b)) / (unbiased ? 380 : 400);
    }
    return total;
  }

  Reals x;
  Reals alpha;
  Integers labels;
};

// Programs may have stored these numbers.
template <class Enum>
constexpr bool counts_from_zero(std::initializer_list<Enum> values) {
  int next = 0;
  return std::ranges::all_of(values, [&](Enum value) { return static_cast<int>(value) == next++; });
}
static_assert(counts_from_zero({Backend::automatic, Backend::cuda, Backend::cpu}));
static_assert(counts_from_zero({Precision::automatic, Precision::f64, Precision::f32}));
static_assert(counts_from_zero({Distribution::automatic, Distribution::replicated,
                                Distribution::sharded}));
static_assert(counts_from_zero({Memory::host, Memory::device}));
static_assert(counts_from_zero({Metric::euclidean, Metric::sqeuclidean, Metric::cosine,
                                Metric::manhattan, Metric::gaussian, Metric::laplacian,
                                Metric::matern32, Metric::matern52}));
static_assert(counts_from_zero({ElementType::boolean, ElementType::i8, ElementType::u8,
                                ElementType::i16, ElementType::u16, ElementType::i32,
                                ElementType::u32, ElementType::i64, ElementType::u64,
                                ElementType::f16, ElementType::bf16, ElementType::f32,
                                ElementType::f64}));
static_assert(MatrixView::kDense == std::numeric_limits<std::int64_t>::min());
static_assert(std::is_same_v<Labels, std::span<const std::int64_t>>);
static_assert(std::is_base_of_v<std::runtime_error, Error>);
static_assert(std::is_base_of_v<Error, InputError> && std::is_base_of_v<Error, Stopped>);
static_assert(std::is_nothrow_move_constructible_v<Operator>);
static_assert(std::is_nothrow_move_assignable_v<Operator>);

// Each struct is filled by position, and the next by name, which also fixes the fields' order.
void check_option_fields() {
  const auto told = [](const auto&) {};
  const auto never = [] { return false; };
  for (const ContextOptions& o :
       {ContextOptions{Backend::cpu, 1, true, 2, told}, ContextOptions{.backend = Backend::cpu,
                                                        .device = 1,
                                                        .share_gpu = true,
                                                        .timeout_seconds = 2,
                                                        .on_message = told}}) {
    CHECK(o.backend == Backend::cpu && o.device == 1 && o.share_gpu && o.timeout_seconds == 2 &&
          o.on_message);
  }
  for (const Options& o : {Options{Metric::gaussian, 2.0, Precision::f32, false,
                                   Distribution::sharded, 3, "gram", "file", 4, told, never},
                           Options{.metric = Metric::gaussian,
                           .bandwidth = 2.0,
                           .precision = Precision::f32,
                           .symmetry = false,
                           .distribution = Distribution::sharded,
                           .memory_limit = 3,
                           .kernel = "gram",
                           .checkpoint = "file",
                           .checkpoint_every_seconds = 4,
                           .on_progress = told,
                           .should_stop = never}}) {
    CHECK(o.metric == Metric::gaussian && o.bandwidth == 2 && o.precision == Precision::f32 &&
          !o.symmetry && o.distribution == Distribution::sharded && o.memory_limit == 3 &&
          o.kernel == "gram" && o.checkpoint == "file" && o.checkpoint_every_seconds == 4 &&
          o.on_progress && o.should_stop);
  }
  for (const EnergyOptions& o :
       {EnergyOptions{true, 1, 2, 3},
        EnergyOptions{.unbiased = true, .permutations = 1, .seed = 2, .control = 3}}) {
    CHECK(o.unbiased && o.permutations == 1 && o.seed == 2 && o.control == 3);
  }
  double room = 0;
  for (const MatrixView& v :
       {MatrixView{&room, ElementType::i8, 1, 2, 3, 4, Memory::device, true, "name"},
        MatrixView{.data = &room,
        .type = ElementType::i8,
        .rows = 1,
        .columns = 2,
        .row_stride = 3,
        .column_stride = 4,
        .memory = Memory::device,
        .byte_swapped = true,
        .name = "name"}}) {
    CHECK(v.data == &room && v.type == ElementType::i8 && v.rows == 1 && v.columns == 2 &&
          v.row_stride == 3 && v.column_stride == 4 && v.memory == Memory::device &&
          v.byte_swapped && v.name == "name");
  }
  for (const Output& o :
       {Output{&room, Memory::device}, Output{.data = &room, .memory = Memory::device}}) {
    CHECK(o.data == &room && o.memory == Memory::device);
  }
}

void check_defaults() {
  const ContextOptions c;
  CHECK(c.backend == Backend::automatic && c.device == -1 && !c.share_gpu &&
        c.timeout_seconds == 300);
  const Options o;
  CHECK(o.metric == Metric::euclidean && !o.bandwidth && o.precision == Precision::automatic &&
        o.symmetry && o.distribution == Distribution::automatic && o.memory_limit == 0 &&
        o.kernel == "auto" && o.checkpoint.empty() && o.checkpoint_every_seconds == 600);
  const EnergyOptions e;
  CHECK(!e.unbiased && e.permutations == 0 && e.seed == 0 && !e.control);
  const MatrixView v;
  CHECK(v.type == ElementType::f64 && v.row_stride == MatrixView::kDense &&
        v.column_stride == MatrixView::kDense && v.memory == Memory::host && !v.byte_swapped);
}

void check_report_fields() {
  for (const Progress& p :
       {Progress{1, 2, 3}, Progress{.pairs_done = 1, .pairs_total = 2, .pairs_per_second = 3}}) {
    CHECK(p.pairs_done == 1 && p.pairs_total == 2 && p.pairs_per_second == 3);
  }
  const Timings named{.reading = 1,
                      .broadcast = 2,
                      .preparing = 3,
                      .computing = 4,
                      .computing_fastest = 5,
                      .slowest_rank = 6,
                      .fastest_rank = 7,
                      .reduction = 8,
                      .checkpoints = 9};
  for (const Timings& t : {Timings{1, 2, 3, 4, 5, 6, 7, 8, 9}, named}) {
    CHECK(t.reading == 1 && t.broadcast == 2 && t.preparing == 3 && t.computing == 4 &&
          t.computing_fastest == 5 && t.slowest_rank == 6 && t.fastest_rank == 7 &&
          t.reduction == 8 && t.checkpoints == 9);
  }
  for (const Report& r :
       {Report{Precision::f32, Distribution::sharded, true, "gram", 1.0, 2, true, named},
        Report{.precision = Precision::f32,
        .distribution = Distribution::sharded,
        .symmetry = true,
        .kernel = "gram",
        .bandwidth = 1.0,
        .accumulator_floor = 2,
        .resumed = true,
        .timings = named}}) {
    CHECK(r.precision == Precision::f32 && r.distribution == Distribution::sharded && r.symmetry &&
          r.kernel == "gram" && r.bandwidth == 1 && r.accumulator_floor == 2 && r.resumed &&
          r.timings.reading == 1);
  }
}

void check_result_fields() {
  const Report report{.kernel = "gram"};
  const Groups groups{.labels = {1}, .sizes = {2}};
  for (const Groups& g : {Groups{{1}, {2}}, groups}) CHECK(g.labels[0] == 1 && g.sizes[0] == 2);
  for (const Silhouette& s :
       {Silhouette{3, {4}, groups, {5}, report},
        Silhouette{
            .score = 3, .samples = {4}, .groups = groups, .group_scores = {5}, .report = report}}) {
    CHECK(s.score == 3 && s.samples[0] == 4 && s.groups.sizes[0] == 2 && s.group_scores[0] == 5 &&
          s.report.kernel == "gram");
  }
  const Comparison pair{
      .first = 1, .second = 2, .statistic = 3, .edist = 4, .p_value = 5.0, .q_value = 6.0};
  for (const Comparison& c : {Comparison{1, 2, 3, 4, 5.0, 6.0}, pair}) {
    CHECK(c.first == 1 && c.second == 2 && c.statistic == 3 && c.edist == 4 && c.p_value == 5 &&
          c.q_value == 6);
  }
  for (const Energy& e : {Energy{groups, {pair}, report},
                          Energy{.groups = groups, .comparisons = {pair}, .report = report}}) {
    CHECK(e.groups.sizes[0] == 2 && e.comparisons[0].edist == 4 && e.report.kernel == "gram");
  }
  for (const Medoids& m :
       {Medoids{groups, {3}, {4}, report},
        Medoids{.groups = groups, .indices = {3}, .sums = {4}, .report = report}}) {
    CHECK(m.groups.sizes[0] == 2 && m.indices[0] == 3 && m.sums[0] == 4 &&
          m.report.kernel == "gram");
  }
}

void check_products(const Context& context, const Data& data) {
  Reals y(2 * kCount);
  for (int number = 0; number < 8; ++number) {
    Options options{.metric = static_cast<Metric>(number)};
    if (number >= 4) options.bandwidth = 1.5;
    Operator matrix(context, data.rows(), options);
    const double total = matrix.apply(data.weights(), {y.data()});
    CHECK(close_to(y, data.product(options.metric, 1.5)) && close_to(total, sum_of(y)));
    CHECK(matrix.report().bandwidth == options.bandwidth);
  }
  for (const char* kernel : {"direct", "gram"}) {
    Operator matrix(context, data.rows(),
                    {.precision = Precision::f32,
                     .symmetry = false,
                     .distribution = Distribution::sharded,
                     .memory_limit = 1 << 28,
                     .kernel = kernel});
    matrix.apply(data.weights(), {y.data(), Memory::host});
    const Report report = matrix.report();
    CHECK(close_to(y, data.product(), 1e-5) && report.precision == Precision::f32);
    CHECK(report.kernel == kernel && !report.symmetry && !report.resumed);
    CHECK(report.accumulator_floor >= 0 && report.timings.computing > 0);
  }

  // Only rank 0 passes matrices, and the operator is moved twice.
  const bool root = context.rank() == 0;
  Operator first(context, root ? data.rows(0, 7) : MatrixView{}, root ? data.rows() : MatrixView{});
  Operator second(std::move(first));
  Operator matrix(context, data.rows());
  matrix = std::move(second);
  CHECK(matrix.targets() == 7 && matrix.points() == kCount && matrix.dim() == kDim);
  y.resize(2 * matrix.targets());
  matrix.apply(root ? data.weights() : MatrixView{}, {y.data()});
  CHECK(close_to(y, data.product(Metric::euclidean, 1, 7)));

  Operator fitted(context, data.rows(0, 7), data.rows(), {.metric = Metric::laplacian});
  const double total = fitted.apply(data.weights(), {});
  CHECK(close_to(total, sum_of(data.product(Metric::laplacian, *fitted.report().bandwidth, 7))));
}

void check_element_types(const Context& context) {
  // The points 0, 1 and 1 on a line have the row sums 2, 1 and 1.
  const auto check_view = [&](const MatrixView& view, Precision precision) {
    Reals y(3);
    Operator matrix(context, view);
    CHECK(close_to(matrix.apply({}, {y.data()}), 4, 1e-5) && close_to(y, {2, 1, 1}, 1e-5));
    CHECK(matrix.report().precision == precision);
  };
  const auto check_type = [&]<class T>(ElementType type, T one, Precision precision) {
    const std::array<T, 3> line{0, one, one};
    check_view({line.data(), type, 3, 1}, precision);
  };
  check_type(ElementType::boolean, true, Precision::f64);
  check_type(ElementType::i8, std::int8_t{1}, Precision::f64);
  check_type(ElementType::u8, std::uint8_t{1}, Precision::f64);
  check_type(ElementType::i16, std::int16_t{1}, Precision::f64);
  check_type(ElementType::u16, std::uint16_t{1}, Precision::f64);
  check_type(ElementType::i32, std::int32_t{1}, Precision::f64);
  check_type(ElementType::u32, std::uint32_t{1}, Precision::f64);
  check_type(ElementType::i64, std::int64_t{1}, Precision::f64);
  check_type(ElementType::u64, std::uint64_t{1}, Precision::f64);
  check_type(ElementType::f16, std::uint16_t{0x3c00}, Precision::f32);
  check_type(ElementType::bf16, std::uint16_t{0x3f80}, Precision::f32);
  check_type(ElementType::f32, 1.0F, Precision::f32);
  check_type(ElementType::f64, 1.0, Precision::f64);

  const std::array<float, 3> floats{0, 1, 1};
  check_view(matrix_view(floats.data(), 3), Precision::f32);
  const std::array<std::uint16_t, 3> backwards{0x100, 0x100, 0};
  check_view({&backwards[2], ElementType::u16, 3, 1, -2, 2, Memory::host, true}, Precision::f64);
}

void check_silhouette(const Context& context, const Data& data) {
  Reals samples;
  Reals means(3);
  for (std::int64_t i = 0; i < kCount; ++i) {
    const std::int64_t own = i / 20;
    const double a = data.sum_to_group(i, own) / 19;
    const double b =
        std::min(data.sum_to_group(i, (own + 1) % 3), data.sum_to_group(i, (own + 2) % 3)) / 20;
    samples.push_back((b - a) / std::max(a, b));
    means[own] += samples.back() / 20;
  }
  const auto by_address = &silhouette;  // An overload would make this ambiguous.
  for (const Silhouette& found : {silhouette(context, data.rows(), data.labels),
                                  by_address(context, data.rows(), data.labels, {})}) {
    CHECK(close_to(found.samples, samples) && close_to(found.group_scores, means));
    CHECK(close_to(found.score, sum_of(samples) / kCount));
    CHECK(found.groups.labels == Integers{-5, 5, 15} && found.groups.sizes == Integers(3, 20));
  }
}

void check_energy(const Context& context, const Data& data) {
  const Energy two = energy(context, data.rows(0, 20), data.rows(20, 20));
  const Comparison& only = two.comparisons.at(0);
  CHECK(close_to(only.statistic, data.energy_of(0, 1, false)) && !only.p_value && !only.q_value);
  CHECK(close_to(only.edist, 10 * only.statistic) && two.groups.labels == Integers{0, 1});
  const Energy tested = energy(context, data.rows(0, 20), data.rows(20, 20), {true, 19, 7}, {});
  CHECK(close_to(tested.comparisons.at(0).statistic, data.energy_of(0, 1, true)));
  CHECK(tested.comparisons.at(0).p_value == 0.05);

  const Energy all = energy(context, data.rows(), data.labels);
  const Energy controlled =
      energy(context, data.rows(), data.labels, {.permutations = 9, .control = 5}, {});
  CHECK(all.comparisons.size() == 3 && controlled.comparisons.size() == 2);
  for (const Comparison& pair : all.comparisons) {
    CHECK(pair.first < pair.second);
    CHECK(close_to(pair.statistic, data.energy_of(pair.first, pair.second, false)));
  }
  for (const Comparison& pair : controlled.comparisons) {
    CHECK(pair.first == 1 && close_to(pair.statistic, data.energy_of(1, pair.second, false)));
    CHECK(pair.p_value == 0.1 && close_to(*pair.q_value, 0.1));
  }
}

void check_medoids(const Context& context, const Data& data) {
  const auto by_address = &medoid;
  const Medoids found = by_address(context, data.rows(), data.labels, {});
  for (std::int64_t group = 0; group < 3; ++group) {
    Reals sums(20);
    for (std::int64_t i = 0; i < 20; ++i) sums[i] = data.sum_to_group(20 * group + i, group);
    const auto least = std::ranges::min_element(sums);
    CHECK(found.indices.at(group) == 20 * group + (least - sums.begin()));
    CHECK(close_to(found.sums.at(group), *least));
  }
  const Medoids one = medoid(context, data.rows(0, 20));
  CHECK(one.indices == Integers{found.indices[0]} && one.groups.labels == Integers{0});
}

void check_errors(const Context& context, const Data& data) {
  CHECK(throws<InputError>([&] { silhouette(context, data.rows(), Integers(kCount)); }));
  CHECK(throws<Error>([&] { Operator(context, data.rows(), {.kernel = "no such kernel"}); }));
  CHECK(throws<std::runtime_error>([] { throw Error("made by a program"); }));
  CHECK(throws<Error>([] { throw InputError(std::string("made by a program")); }));
  CHECK(throws<Error>([] { throw Stopped("made by a program"); }));
}

void check_stopping(const Context& context, const Data& data) {
  Progress last;
  Options options{.checkpoint = "checkpoint",
                  .checkpoint_every_seconds = 0,
                  .on_progress = [&](const Progress& progress) { last = progress; },
                  .should_stop = [] { return true; }};
  CHECK(throws<Stopped>([&] { Operator(context, data.rows(), options).apply({}, {}); }));
  CHECK(std::filesystem::exists("checkpoint"));
  options.should_stop = nullptr;
  const double first = Operator(context, data.rows(), options).apply({}, {});
  CHECK(context.rank() != 0 || (last.pairs_done > 0 && last.pairs_done == last.pairs_total));
  Operator again(context, data.rows(), options);
  CHECK(again.apply({}, {}) == first && again.report().resumed);
}

}  // namespace

int main(int argc, char** argv) {
  const Data data;
  check_option_fields();
  check_defaults();
  check_report_fields();
  check_result_fields();

  // A context without a communicator needs no MPI.
  std::string notes;
  const Context told({.on_message = [&](const std::string& note) { notes += note; }});
  CHECK(told.rank() == 0 && told.ranks() == 1 && told.backend() == Backend::cpu);
  CHECK(notes.find("CPU") != std::string::npos);
  check_element_types(Context{});

  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  {
    const Context world(MPI_COMM_WORLD, {.backend = Backend::cpu, .timeout_seconds = 100});
    CHECK(world.rank() == rank && world.ranks() == 2 && Context(MPI_COMM_SELF).ranks() == 1);
    check_products(world, data);
    check_silhouette(Context(world), data);
    check_energy(world, data);
    check_medoids(world, data);
    check_errors(world, data);
    check_stopping(world, data);
  }
  MPI_Finalize();
  if (rank == 0) std::puts("passed");
}
