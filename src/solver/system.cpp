#include "solver/system.hpp"

#include "engine/points/gathering_steps.hpp"
#include "engine/schedule/grid.hpp"
#include "pairsum/error.hpp"

namespace pairsum::solver {
namespace {

/// With fewer points, preparing them twice costs more than float32 saves.
constexpr Index kLeastPointsForFloat32 = 8192;

/// Each block costs a low-rank preconditioner rank² to add, so they are long where they can be.
Index block_rows_for(Index points) {
  const Index least = std::min<Index>(ceil_div(points, 4), 4096);
  return round_up(std::clamp<Index>(ceil_div(points, 64), least, 32768), kPanel);
}

/// Collective. The engine's order, in shares of the solver's blocks.
engine::PointSet layout_of(const engine::Runtime& runtime, const engine::PointSet& points) {
  const int ranks = runtime.ranks->size();
  engine::PointSet layout{.count = points.count,
                          .block = block_rows_for(points.count),
                          .sharded = ranks > 1,
                          .piece_bytes = points.piece_bytes};
  for (int rank = 0; rank < ranks; ++rank)
    layout.shares.push_back(engine::block_share(layout.count, layout.block, rank, ranks));
  layout.held = layout.shares[runtime.ranks->rank()];
  layout.order = dealt(runtime, points.shares, points.order, layout.held);
  layout.order_on_device = engine::upload(*runtime.device, layout.order);
  return layout;
}

Lines lines_of(const Vectors& vectors) { return Lines::by_line(vectors.data(), vectors.stride()); }

}  // namespace

Options for_products(Options options, Precision precision) {
  options.precision = precision;
  options.checkpoint.clear();
  return options;
}

std::unique_ptr<Dense> open_dense(const engine::Runtime& runtime) {
  std::unique_ptr<Dense> dense;
  runtime.ranks->agree("loading the dense algebra", [&] {
    dense =
        runtime.device->is_host() ? cpu_dense(runtime.host_threads()) : gpu_dense(*runtime.device);
  });
  return dense;
}

/// A second engine, which has an order of its own.
struct System::Float32 {
  Float32(engine::Job& job, const System& system)
      : engine(job, {.points = system.points_, .bandwidth = system.engine_.bandwidth()}),
        x(engine.source_vectors(system.columns())),
        y(engine.source_vectors(system.columns())),
        route(system.runtime(), system.sources().shares,
              positions_of_rows(system.runtime(), system.sources(),
                                engine.prepared().sources().order)) {}

  engine::Engine engine;
  Vectors x;
  Vectors y;
  engine::Route route;  ///< From the first engine's places to its own.
};

System::System(const Context& context, const MatrixView& points, double ridge, Index columns,
               const Options& options)
    : context_(context),
      points_(points),
      ridge_(ridge),
      options_(options),
      job_(context, for_products(options, Precision::f64), "solve", {}),
      engine_(job_, {.points = points}),
      layout_(layout_of(runtime(), sources())),
      algebra_(runtime(), layout_, columns) {}

System::~System() = default;

Dense& System::dense() {
  if (!dense_) dense_ = open_dense(runtime());
  return *dense_;
}

void System::set_columns(Index columns) {
  release_float32();
  algebra_.set_columns(columns);
}

Buffer System::reals(Index count) {
  return engine::allocate_together(runtime(), count * 8, "the preconditioner");
}

Buffer System::in_units(Buffer points, Index count) const {
  const engine::PreparedPoints& prepared = engine_.prepared();
  if (prepared.stretches() == nullptr) return points;
  const Buffer centre = engine::upload(device(), prepared.centre);
  engine::run(device(), StretchRows{data_of<double>(points), count, dim(), data_of<double>(centre),
                                    prepared.stretches()});
  return points;
}

Buffer System::points_at(const std::vector<Row>& positions) {
  return in_units(gather(runtime(), sources(), sources().reals(), positions),
                  std::ssize(positions));
}

Buffer System::own_points_at(const Row* positions, Index count) {
  return in_units(gather_own(runtime(), sources(), positions, count), count);
}

Buffer System::own_points_at(const std::vector<Row>& positions) {
  return own_points_at(data_of<Row>(engine::upload(device(), positions)), std::ssize(positions));
}

void System::multiply(const Vectors& x, Vectors& y, const Product& product) {
  if (!layout_.sharded) {
    product(x, y);
  } else {
    constexpr std::string_view kDealing = "dealing the solver's vectors";
    const engine::PointSet& set = sources();
    const engine::Shares held = engine::shares_of(runtime(), set.held);
    const Vectors weights = engine_.source_vectors(columns());
    Vectors sums = engine_.source_vectors(columns());
    engine::Dealing{runtime(), layout_.shares, set.held, set.piece_bytes}.run(
        lines_of(x), lines_of(weights), columns(), kDealing);
    product(weights, sums);
    engine::Dealing{runtime(), held, layout_.held, set.piece_bytes}.run(lines_of(sums), lines_of(y),
                                                                        columns(), kDealing);
  }
  algebra_.mix({.add = ridge_}, x, y);
}

void System::apply(const Vectors& x, Vectors& y) {
  multiply(x, y,
           [&](const Vectors& weights, Vectors& sums) { engine_.apply(job_, weights, sums); });
}

bool System::may_use_float32() const {
  return options_.precision == Precision::f32 ||
         (options_.precision == Precision::automatic && size() >= kLeastPointsForFloat32);
}

Index System::product_bytes() const {
  // Weights, sums of two limbs and a result, and between ranks the vectors that are dealt.
  const Index each = columns() * 8 * (layout_.sharded ? 6 : 4);
  return sources().most_places() *
         (each + (may_use_float32() ? dim() * 8 + 12 + columns() * 38 : 0));
}

bool System::prepare_float32() {
  if (float32_) return true;
  Options options = for_products(options_, Precision::f32);
  options.distribution = sources().sharded ? Distribution::sharded : Distribution::replicated;
  engine::Job set_up(context_, options, "solve", {});
  try {
    float32_ = std::make_unique<Float32>(set_up, *this);
  } catch (const InputError&) {
    return false;
  }
  return true;
}

void System::apply_in_float32(const Vectors& x, Vectors& y) {
  multiply(x, y, [&](const Vectors& weights, Vectors& sums) {
    Float32& narrow = *float32_;
    narrow.route.pull(lines_of(weights), lines_of(narrow.x), columns());
    narrow.engine.apply(job_, narrow.x, narrow.y);
    narrow.route.push(lines_of(narrow.y), lines_of(sums), columns());
  });
}

void System::release_float32() {
  device().wait();
  float32_.reset();
}

}  // namespace pairsum::solver
