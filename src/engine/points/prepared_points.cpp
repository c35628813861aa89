#include "engine/points/prepared_points.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <array>
#include <bit>
#include <utility>

#include "core/capacity.hpp"
#include "core/great_circle.hpp"
#include "core/metric.hpp"
#include "core/trace.hpp"
#include "engine/far_field/far_field.hpp"
#include "engine/points/directions.hpp"
#include "engine/points/ordering.hpp"
#include "engine/runtime/staging.hpp"
#include "engine/schedule/budget.hpp"
#include "engine/schedule/launcher.hpp"
#include "engine/strategies/low_rank.hpp"

namespace pairsum::engine {
namespace {

/// With fewer targets or sources than this, ordering would cost more than the product.
constexpr Index kLeastOrdered = 256;

/// Trees are worth their cost where this share of the pairs is beyond a kernel's reach.
constexpr double kLeastShareBeyond = 1.0 / 3;

/// With more features, boxes are too wide to keep far targets from meeting the points.
constexpr Index kMostDimToSkipAll = 8;

/// The host takes as long to study a sample of n points as a GPU does for (this · n)³ operations.
constexpr double kSampleCost = 40;
constexpr Index kLeastSample = 16;
/// A GPU finishes this many operations before it could have ordered the points.
constexpr double kMostBriefOperations = 0x1p33;
/// It takes differences for this many before it could have sampled and packed them.
constexpr double kMostDirectOperations = 0x1p27;
/// A CPU is slower than a GPU by about this much.
constexpr double kCpuCost = 64;

/// The diagonal of a host's box may grow by 2 to this power.
constexpr int kGuestHeadroom = 3;

/// Neighbours are much nearer than most points only where some pairs of the sample are this near.
constexpr double kNearShare = 0.25;
/// Where some are nearer than this, the points have so few directions that boxes part them better.
constexpr double kLeastDividedShare = 0x1p-9;
/// A search of fewer operations, or among fewer sources, is over before districts would pay.
constexpr double kLeastDividedOperations = 0x1p42;
constexpr Index kLeastDivided = 1 << 15;

/// Without districts a screen takes no order. With fewer features, skipping gains more than it
/// does.
constexpr Index kLeastScreenedDim = 17;
/// With outliers further out, most points would be lost in a screen's underflow.
constexpr double kLeastScreenedReach = 0x1p28;

/// Beside a fill value the other points' squares would underflow, so a search magnifies their
/// reach to 2 to this power. Past a factor of 2⁸⁰, a subnormal float's rounding would break limits.
constexpr int kMagnifiedReach = -16;

/// A search jumps about in D, and would compute small tables of local norms again and again.
constexpr Index kSearchTableBytes = Index{2} << 30;

std::unique_ptr<Kernel> make_kernel(const Runtime& runtime, const Geometry& geometry) {
  std::unique_ptr<Kernel> kernel;
  runtime.ranks->agree("choosing a kernel",
                       [&] { kernel = runtime.device->make_kernel(geometry); });
  return kernel;
}

/// The real kernel needs the points' centre, so a stand-in tells its needs before they are loaded.
/// Where there is ample room, small problems save that time.
Footprint foreseen(const Runtime& runtime, Footprint footprint, Geometry geometry, Index spare) {
  constexpr Index kAmple = Index{1} << 30;
  if (footprint.least_bytes(0) < spare / 64 && spare > kAmple) return footprint;
  geometry.centre.assign(geometry.dim, 0);
  geometry.reach = 1;
  footprint.add(runtime, *make_kernel(runtime, geometry));
  return footprint;
}

/// While it lasts, the time that is not spent on moving points counts as preparing.
class Preparing {
 public:
  explicit Preparing(Timings& seconds) : seconds_(seconds), moving_(moving()) {}
  Preparing(const Preparing&) = delete;
  Preparing& operator=(const Preparing&) = delete;
  ~Preparing() { seconds_.preparing += watch_.seconds() - (moving() - moving_); }

 private:
  [[nodiscard]] double moving() const { return seconds_.reading + seconds_.broadcast; }

  TraceRange trace_{"pairsum: set up"};
  Timings& seconds_;
  double moving_;
  Stopwatch watch_{};
};

}  // namespace

PreparedPoints::PreparedPoints(Job::State& job, const Problem& problem, const Shape& shape)
    : Frame{.runtime = job.runtime,
            .input_dim = shape.dim,
            .sizes =
                grid_sizes_for(std::max(shape.targets, shape.sources), problem.groups.has_value()),
            .searches = problem.searches,
            .memory_limit = job.options.memory_limit} {
  const Preparing preparing(job.report.timings);
  const Options& options = job.options;
  std::vector<Index> counts{shape.sources};
  if (shape.targets > 0) counts.push_back(shape.targets);
  if (job.journal) sizes = job.journal->sizes_for(counts).value_or(sizes);
  const bool for_products = !searches && !problem.groups;
  const bool low_rank = has_low_rank(options) && for_products && !problem.slice;
  if (for_products && !problem.slice) {
    if (options.kernel == "auto") far_field = FarUse::where_faster;
    if (options.kernel == FarField::kName) far_field = FarUse::always;
  } else if (options.kernel == FarField::kName) {
    refuse(*runtime, "the far field serves only products and solves; choose the kernel auto");
  }
  Geometry geometry{.precision = shape.precision,
                    .dim = shape.dim + shape.spare_features,
                    .formula = formula_of(options.metric, 1),
                    .strip = sizes.strip,
                    .kernel = far_field == FarUse::always ? "auto" : options.kernel,
                    .positions = std::max(shape.targets, shape.sources)};

  Footprint footprint(*runtime->device, shape, sizes.block);
  if (low_rank) footprint.add_workspace(low_rank_bytes(shape.sources, shape.dim, sizes.strip));
  gathered_rows = is_kernel(options.metric) && for_products
                      ? rows_to_gather(*runtime->device, shape, sizes)
                      : 0;
  if (for_products) footprint.add_second_pass(gathered_rows, memory_limit);
  Index room = spare_bytes(*runtime, memory_limit, 0, footprint.least_bytes(0));
  const Footprint expected = low_rank ? footprint : foreseen(*runtime, footprint, geometry, room);
  const bool shard = choose_sharding(
      *runtime, expected, problem.slice ? Distribution::replicated : options.distribution, room,
      problem.result_bytes * shape.rows());
  if (shard) {
    // The links between the ranks take memory of their own, which the budget must see.
    runtime->collectives->connect_peers();
    room = spare_bytes(*runtime, memory_limit, 0);
    choose_sharding(*runtime, expected, Distribution::sharded, room);
  }
  sharers = shard ? runtime->ranks->size() : 0;
  if (sharers > 1) geometry.places = shape.share(sizes.block, sharers).longer() + 2 * sizes.block;

  for (const Index count : counts) {
    sets.push_back(empty_set(sets.empty() ? "points" : "targets", count, shape, room));
  }
  if (problem.groups) label_starts = {0, shape.sources};
  const std::array views{problem.points, problem.targets.value_or(MatrixView{})};
  scaling.metric = &record_of(options, searches);
  scaling =
      choose_scaling(*runtime, *scaling.metric, load_sets(sets, views, false, job.report.timings),
                     options, single(), problem.expects_guests ? kGuestHeadroom : 0);
  for (const auto& set : sets) scale_points(*runtime, *set, scaling);
  if (problem.groups) label_starts = order_by_label(*runtime, *sets[0], *problem.groups);
  std::vector<double> factors = scaling.powers;
  for (std::size_t f = 0; f < scaling.stretches.size(); ++f)
    factors[f] *= scaling.stretches[f] * scaling.stretches[f];
  if (!factors.empty()) factor_memory = upload(*runtime->device, factors);
  if (!scaling.stretches.empty())
    stretch_memory = upload(*runtime->device, geometry.stretches = scaling.stretches);
  if (!low_rank) {
    reserved_ = expected.least_bytes(sharers) - footprint.point_bytes(sharers);
    choose_kernel(std::move(geometry), options.metric, bandwidth_of(problem, options),
                  room - expected.least_bytes(sharers));
    arrange(sets, room_ + reserved_);
    footprint.add(*runtime, *kernel);
  }
  point_bytes = footprint.point_bytes(sharers);
  for (const auto& set : sets) point_bytes += extra_bytes(*set);
  if (footprint.least_bytes(0) > kTrifle) runtime->device->wait();  // For the report's times.
}

std::shared_ptr<PreparedPoints> PreparedPoints::with_guest(Job::State& job, const MatrixView& view,
                                                           Index count, bool as_sources) const {
  const Preparing preparing(job.report.timings);
  const bool directions = scaling.metric->transform != Transform::none;
  const Shape own{count, 0, input_dim, precision(), directions ? 1 : 0};
  Footprint footprint(*runtime->device, own, sizes.block);
  if (kernel) footprint.add(*runtime, *kernel);
  const Index bytes = footprint.point_bytes(sharers);
  const Index room = spare(bytes) - bytes;
  require_memory(*runtime, -room, as_sources ? "the points" : "the targets");

  const auto guest = empty_set(as_sources ? "points" : "targets", count, own, room);
  const Box box = load_sets({guest}, {&view, 1}, sources().dim > input_dim, job.report.timings);
  std::optional<Scaling> wide = widened(scaling, box, single());
  if (!wide) return nullptr;
  auto both = std::make_shared<PreparedPoints>(static_cast<const Frame&>(*this));
  both->scaling = std::move(*wide);
  both->sets = as_sources ? Sets{guest, sets[0]} : Sets{sets[0], guest};
  scale_points(*runtime, *guest, both->scaling);
  if (kernel) both->arrange({guest}, room);
  both->point_bytes += bytes + extra_bytes(*guest);
  return both;
}

std::shared_ptr<PreparedPoints> PreparedPoints::transposed() const {
  if (targets().count > most_points(precision())) {
    refuse(*runtime,
           fmt::format("a transpose sums over the targets, and takes at most {}; split them",
                       most_points(precision())));
  }
  auto turned = std::make_shared<PreparedPoints>(static_cast<const Frame&>(*this));
  turned->sets = {sets.rbegin(), sets.rend()};
  turned->order_number = order_number;
  turned->connect();
  return turned;
}

std::shared_ptr<PointSet> PreparedPoints::empty_set(std::string role, Index count,
                                                    const Shape& shape, Index room) const {
  // A CPU's cores are as quick with small pieces, which keep a share's memory small.
  const Index piece = Staging::kChunkBytes / (sharers > 1 && runtime->device->is_host() ? 8 : 1);
  auto set = std::make_shared<PointSet>(PointSet{.role = std::move(role),
                                                 .count = count,
                                                 .dim = shape.dim,
                                                 .spare_features = shape.spare_features,
                                                 .strip = sizes.strip,
                                                 .block = sizes.block,
                                                 .single = shape.precision == Precision::f32,
                                                 .sharded = sharers > 0,
                                                 .held = {0, count},
                                                 .piece_bytes = std::min(piece, room / 64)});
  for (int rank = 0; rank < sharers; ++rank) {
    set->shares.push_back(block_share(count, sizes.block, rank, sharers));
  }
  if (set->sharded) set->held = set->shares[runtime->ranks->rank()];
  return set;
}

Box PreparedPoints::load_sets(const Sets& loaded, std::span<const MatrixView> views,
                              bool marks_zeros, Timings& seconds) const {
  Box box = load(*runtime, loaded, views, seconds);
  const Transform transform = scaling.metric->transform;
  if (transform == Transform::none) return box;
  if (transform != Transform::unit_length) {
    if (transform == Transform::sphere) check_degrees(*runtime, box, views.first(loaded.size()));
    for (const auto& set : loaded) raise_onto_sphere(*runtime, *set, transform, searches);
    box = bound(*runtime, loaded);
    // An arc needs the sum of its two points to be in range, as well as their difference.
    if (scaling.metric->formula.term == Term::arc)
      box.join({std::vector(3, -kEarthRadius), std::vector(3, kEarthRadius), box.least});
    return box;
  }
  if (!searches && label_starts.empty()) {
    for (const auto& set : loaded) find_inverse_lengths(*runtime, *set);
  }
  normalise(*runtime, loaded, marks_zeros, searches);
  return bound(*runtime, loaded);
}

void PreparedPoints::choose_kernel(Geometry geometry, Metric metric,
                                   std::optional<double> bandwidth, Index room) {
  geometry_ = geometry;
  room_ = room;
  const bool host = runtime->device->is_host();
  const double operations = pairs() * operations_per_pair(sources().dim, 1) * (host ? kCpuCost : 1);
  const bool brief = operations <= kMostBriefOperations;
  const bool needs_bandwidth = is_kernel(metric) && !bandwidth && scaling.bandwidths.empty();
  ordered = local_centres = skips = lies_apart = false;
  geometry.dim = sources().dim;
  if (!host && operations <= kMostDirectOperations && !needs_bandwidth && !searches &&
      geometry.kernel == "auto" && geometry.dim > kMostDimToSkipAll) {
    geometry.kernel = "direct";
    geometry.formula = formula = fit_formula(*runtime, scaling, {}, metric, bandwidth, precision());
    geometry.centre = centre = middle_of(scaling);
    kernel = make_kernel(*runtime, geometry);
    return;
  }
  const auto affordable = static_cast<std::uint64_t>(std::cbrt(operations) / kSampleCost);
  Index size =
      std::clamp(static_cast<Index>(std::bit_floor(affordable)), kLeastSample, kFullSample);
  // The default bandwidth is defined by the full sample.
  if (needs_bandwidth) size = kFullSample;
  const Sample sample = draw_sample(*runtime, sets, size);
  geometry.formula = formula =
      fit_formula(*runtime, scaling, sample, metric, bandwidth, precision());
  geometry.centre = centre = centre_of(sample, runtime->host_threads());
  geometry.reach = reach_of(sample, geometry.centre);
  if (geometry.reach == 0) geometry.reach = std::max(scaling.diagonal, 1.0);
  if (searches && formula.term != Term::absolute && scaling.metric->transform == Transform::none &&
      (host || geometry.kernel == "auto" || geometry.kernel == "direct")) {
    const double usual = reach_of(sample, centre, 75);
    const int wanted = usual > 0 ? kMagnifiedReach - std::ilogb(usual) : 0;
    scaling.magnification = std::clamp(wanted, 0, single() ? 80 : 400);
    if (wanted > 0) geometry.stretches.assign(geometry.dim, std::ldexp(1.0, scaling.magnification));
    if (wanted > 0 && !host) geometry.kernel = "direct";  // Its Gram forms must not overflow.
  }
  const double near = near_share(sample, geometry.centre);
  geometry.may_screen = searches && geometry.dim >= kLeastScreenedDim &&
                        geometry.reach >= kLeastScreenedReach && near >= 16 * kScreenShare;
  kernel = make_kernel(*runtime, geometry);
  runtime->say_once(kernel->note());
  // Unlike devices may choose unlike kernels, yet all must share one order.
  const double suspect = from_bits(greatest_of(
      *runtime, static_cast<Index>(bits_of(kernel->suspect_share())), "comparing the kernels"));
  const bool screens = geometry.may_screen && greatest_of(*runtime, kernel->screens() ? 1 : 0,
                                                          "comparing the kernels") != 0;
  const bool clustered = near < kNearShare && near >= kLeastDividedShare;
  if (searches && clustered && !district_centres && affords_districts(operations, room))
    district_centres = std::make_shared<DistrictCentres>(*runtime, sources(), centre);
  if (std::min(sources().count, targets().count) < kLeastOrdered) return;
  if (screens && !district_centres) return;
  // Even pairs that are too rare for the sample to show are worth gathering into few tiles, unless
  // the product is brief. The strips' own centres cost a few percent, and need more.
  const bool repairs = suspect > 0 && near < 0.25;
  local_centres = repairs && near < 2 * suspect;
  const double beyond = formula.decays() ? share_beyond(sample, reach(sources().count)) : 0;
  lies_apart = beyond == 1 && geometry.dim > kMostDimToSkipAll;
  skips = searches || all_far() ? near < kNearShare : beyond >= kLeastShareBeyond;
  // Only an order keeps many equal points from crowding each other's lists.
  if (searches && brief && !host && !has_equal_points(sample)) skips = false;
  skips = skips || district_centres;
  ordered = skips || local_centres || (repairs && (host || !brief || geometry.kernel != "auto")) ||
            FarField::is_worth_trying(*this);
  if (!local_centres) return;
  geometry.local_centres = scaling.magnification == 0;  // Local norms must not overflow.
  // The room may have been taken on trust.
  const Index free = spare_bytes(*runtime, 0, 0) - reserved_;
  room =
      least_of(*runtime, memory_limit > 0 ? std::min(room, free) : free, "comparing free memory");
  geometry.table_bytes = std::max(std::min(geometry.table_bytes, room / 4),
                                  searches ? std::min(kSearchTableBytes, room / 32) : 0);
  kernel = make_kernel(*runtime, geometry);
}

bool PreparedPoints::affords_districts(double operations, Index room) const {
  Index bytes = 0;
  for (const auto& set : sets) bytes += DistrictCentres::bytes(*set);
  const bool pays = !sharded() && sources().dim > kMostDimToSkipAll && scaling.magnification == 0 &&
                    operations >= kLeastDividedOperations && sources().count >= kLeastDivided &&
                    targets().count >= kLeastOrdered && 4 * bytes < room;
  return least_of(*runtime, pays ? 1 : 0, "comparing free memory") != 0;
}

void PreparedPoints::arrange(const Sets& arranged, Index room) {
  for (const auto& set : arranged) {
    if (!ordered) break;
    require_memory(*runtime, memory_limit > 0 ? ordering_bytes(*set) - room : 0,
                   "ordering the " + set->role);
    if (district_centres) order_by_district(*runtime, *set, district_centres->view, label_starts);
    order_in_space(*runtime, *set, set->districts ? set->districts->starts : label_starts);
  }
  // The C library would keep the sort's many arrays, which can outweigh a share of the results.
  if (ordered && sharers > 1) malloc_trim(0);
  for (const auto& set : arranged) locate_and_pack(*set);
  connect();
}

void PreparedPoints::connect() {
  if (!kernel || !sharded() || runtime->ranks->size() == 1) return;
  const PointSet& smaller = targets().count <= sources().count ? targets() : sources();
  const bool both_visit = lends_blocks() && sets.size() == 1;
  exchange = std::make_unique<BlockExchange>(*runtime, smaller, *kernel, both_visit ? 2 : 1);
  if (lends_blocks()) std::ignore = exchange_of(&smaller == &sources() ? targets() : sources());
}

void PreparedPoints::regroup(Job::State& job, std::span<const std::int32_t> groups) {
  const Stopwatch watch;
  PointSet& set = *sets[0];
  exchange.reset();
  set.packed.reset();
  set.centres.reset();
  label_starts = order_by_label(*runtime, set, groups);
  choose_kernel(geometry_, job.options.metric, scaling.bandwidth, room_);
  arrange(sets, room_ + reserved_);
  runtime->device->wait();
  job.report.timings.preparing += watch.seconds();
}

void PreparedPoints::ensure_order() {
  if (std::exchange(ordered, true)) return;
  require(ordering_bytes(*sets[0]), "ordering the points");
  order_in_space(*runtime, *sets[0], label_starts);
  locate_and_pack(*sets[0]);
}

void PreparedPoints::locate_and_pack(PointSet& set) {
  set.tree = set.projection = nullptr;
  if (skips) set.tree = std::make_shared<Tree>(*runtime, set, stretches());
  if (local_centres) find_strip_centres(*runtime, set);
  pack(*runtime, set, *kernel);
  ++order_number;
}

Index PreparedPoints::extra_bytes(const PointSet& set) const {
  // Beyond the footprint's: an unscaled copy travels too, and so may the larger side.
  const Index messages = (set.unscaled ? 1 : 0) + (searches && set.role == "points" ? 1 : 0) +
                         (lends_blocks() && set.role == "targets" ? 1 : 0);
  return (local_centres ? ceil_div(set.count, set.strip) * set.dim * 8 : 0) +
         (lends_blocks() ? ceil_div(std::min(set.block, set.count), kPanel) * kernel->packed_bytes()
                         : 0) +
         (set.districts ? DistrictCentres::bytes(set) : 0) +
         (set.unscaled ? set.exact_bytes(set.most_places()) : 0) +
         (sharers > 1 ? 3 * messages * set.exact_bytes(std::min(set.block, set.count)) : 0);
}

bool PreparedPoints::all_far() const {
  return lies_apart && sets.size() == 2 &&
         std::min(sources().count, targets().count) >= kLeastOrdered;
}

/// Together they then stay below an eighth of the roundings, since the weights add up to less than
/// 2⁶³ units. And they leave any sum trusted that has a 256th of one mean weight.
double PreparedPoints::least_entry(Index sources) const {
  return std::min(rounding_error(ceil_div(sources, kSourcesPerPartial), single()) / 8 * 0x1p-63,
                  kSummingShare * tolerance(precision()) / (256 * static_cast<double>(sources)));
}

void PreparedPoints::require(Index bytes, const std::string& purpose) const {
  if (greatest_of(*runtime, memory_limit, "comparing free memory") > 0) {
    require_memory(*runtime, bytes - spare(bytes), purpose);
  }
}

Index PreparedPoints::second_pass_bytes(bool gradient) const {
  return engine::second_pass_bytes(shape().share(sizes.block, std::max(sharers, 1)),
                                   std::min(gathered_rows, targets().count), memory_limit,
                                   gradient);
}

Index PreparedPoints::stride(const PointSet& set) const {
  const bool visits =
      exchange && (&exchange->set() == &set || (lends_blocks() && sets.size() == 2));
  return visits ? exchange_of(set).places() : set.places();
}

BlockExchange& PreparedPoints::exchange_of(const PointSet& set) const {
  if (&exchange->set() == &set) return *exchange;
  if (!other_exchange_) other_exchange_ = std::make_unique<BlockExchange>(*runtime, set, *kernel);
  return *other_exchange_;
}

void PreparedPoints::settle() const {
  if (exchange) exchange->settle();
  if (other_exchange_) other_exchange_->settle();
}

Index PreparedPoints::spare(std::optional<Index> need) const {
  return spare_bytes(*runtime, memory_limit, point_bytes, need);
}

void PreparedPoints::describe(Report& report) const {
  report.precision = precision();
  report.distribution = sharded() ? Distribution::sharded : Distribution::replicated;
  report.bandwidth = scaling.bandwidth;
  report.bandwidths = scaling.bandwidths;
}

bool PreparedPoints::adopt_orders(const std::vector<Stored<Row>>& orders) {
  constexpr std::string_view kReading = "reading the checkpoint";
  if (orders.size() != sets.size()) return false;
  for (std::size_t i = 0; kernel && i < sets.size(); ++i) {
    PointSet& set = *sets[i];
    if (orders[i].size() != set.count) return false;
    const std::vector<Row> order = orders[i].read(*runtime, set.held);
    if (least_of(*runtime, order == set.order ? 1 : 0, kReading) != 0) continue;
    // The checksums agree only if it has each row once.
    std::int64_t excess = 0;
    for (std::size_t p = 0; p < order.size(); ++p)
      add_to_limb<false>(&excess, static_cast<Index>(scramble(order[p]) - scramble(set.order[p])));
    if (set.sharded) runtime->ranks->allreduce(&excess, 1, comm::Reduce::sum, kReading);
    const bool within =
        std::ranges::all_of(order, [&](Row row) { return row >= 0 && row < set.count; });
    if (least_of(*runtime, within && excess == 0 ? 1 : 0, kReading) == 0) return false;
    set.districts.reset();
    rearrange(*runtime, set, positions_of_rows(*runtime, set, order));
    locate_and_pack(set);
  }
  return true;
}

}  // namespace pairsum::engine
