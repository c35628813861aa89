#include "engine/search/search.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "engine/schedule/budget.hpp"

namespace pairsum::engine {
namespace {

/// The most room for lists. A GPU wants many targets in a launch, and a CPU wants its cache.
constexpr Index kGpuListBytes = Index{2} << 30;
constexpr Index kCpuListBytes = Index{16} << 20;

/// Among this many sources, a larger allocation costs less than the launches that it saves.
constexpr Index kManySources = 1 << 21;
constexpr Index kLongListBytes = Index{8} << 30;

/// With few sources a GPU's launches are short, and a larger allocation would outlast them.
constexpr Index kFewSources = 1 << 14;
constexpr Index kShortListBytes = Index{448} << 20;

/// The batches of lists in a launch. The host plans the next while the GPU ranks the last.
constexpr Index kGpuBatches = 8;

/// While the kernels lower the limits themselves, a run lists only a few sources for each panel.
constexpr Index kFirstPanelsForOne = 32;

/// Twice the kernels' error of a square is below a tenth of this. A limit has to allow for that
/// error on both sides, and for the rounding of the values to float.
constexpr float kWidening = 1 + 0x1p-11F;

/// For a screen's share c, a square s is at most its value + 2c·(‖u‖² + ‖v‖²), and ‖v‖² is at most
/// 2·‖u‖² + 2·s. So s is at most (value + 6c·‖u‖²) times this.
constexpr auto kScreenWidening = static_cast<float>(1 / (1 - 4 * kScreenShare));

/// With fewer features, a panel's layout costs little.
constexpr Index kLeastCopiedDim = 8;

/// With fewer, listing a pair twice costs as much as computing it twice.
constexpr Index kLeastMirroredDim = 12;

/// Up to here a GPU is bound by the lists, and waiting for each launch costs more than launching
/// them all in vain may.
constexpr Index kMostAheadPairs = Index{1} << 29;

constexpr Index kTasksAtOnce = 1 << 12;

/// A band's status before any limit is known.
constexpr BandStatus kUnlimited{0, 0, std::bit_cast<std::uint64_t>(double{INFINITY})};

constexpr Index kFewTargets = 2048;

/// Longer lists are ranked faster by a heap.
constexpr Index kGpuMostPlaced = 1024;
constexpr Index kCpuMostPlaced = 32;

/// The unit of work.
Index band_of(const PreparedPoints& points) { return Tree::band_of(points.sizes.strip); }

/// A run lists about 3k sources beside the k that are kept, and the first run a whole panel.
Index list_capacity(const PreparedPoints& points, Index k) {
  return std::min(5 * k, 2 * points.sources().count) + 2 * kPanel;
}

Index bytes_of_target(const PreparedPoints& points, Index k) {
  return list_capacity(points, k) * Index{sizeof(NearSource) + 8} + 28;
}

/// Of the sources, row by row.
Index copy_bytes(const PreparedPoints& points) {
  const PointSet& sources = points.sources();
  return sources.count * round_up(sources.dim, ExactDistance::kRun) *
         sources.reals().element_bytes();
}

bool copies_sources(const PreparedPoints& points, Index k) {
  const Index measured =
      points.targets().count * std::max<Index>(k, 1) / points.runtime->ranks->size();
  return !points.exchange && points.sources().dim >= kLeastCopiedDim &&
         measured >= points.sources().count / 2;
}

Index most_list_bytes(const PreparedPoints& points) {
  if (points.runtime->device->is_host()) {
    // The lists should not outweigh a small share.
    const Index share = points.targets().exact_bytes(points.targets().most_places());
    return points.exchange ? std::clamp(4 * share, kCpuListBytes / 8, kCpuListBytes)
                           : kCpuListBytes;
  }
  if (points.sources().count >= kManySources) return kLongListBytes;
  return points.sources().count <= kFewSources ? kShortListBytes : kGpuListBytes;
}

ToValue to_value(const PreparedPoints& points, bool magnified = true) {
  const Scaling& scaling = points.scaling;
  const Index more = magnified ? scaling.metric->degree() * scaling.magnification : 0;
  return {PowerOfTwo(more - scaling.entry_exponent), points.formula.takes_root(),
          scaling.metric->transform};
}

/// The part of the widening that is not relative: for values that underflow, distances that do, and
/// the rounding of unit vectors. If that moves a distance by up to a, then (r + 2a)² is below
/// (1 + 2⁻¹³)·r² + 2¹⁶·a².
float widening_term(const PreparedPoints& points) {
  // Differences lose only what underflows, while the Gram form has smaller parts than its result.
  const bool gram = points.single() && points.kernel->suspect_share() > 0;
  double moved = gram ? 0x1p-50 : 0x1p-70 * std::sqrt(points.sources().dim + 1);
  const Transform transform = points.scaling.metric->transform;
  if (transform != Transform::none) {
    // The error of a dot product moves a square, and so a distance by its root.
    const double rounding = points.single() || transform == Transform::lift
                                ? 0x1p-22
                                : static_cast<double>(points.input_dim + 8) * 0x1p-52;
    const double length = transform == Transform::sphere ? kEarthRadius : 1;
    moved = std::max(moved, PowerOfTwo(points.scaling.exponent)(rounding * length));
  }
  return static_cast<float>(std::min(0x1p16 * moved * moved, 0x1p120)) +
         (transform == Transform::lift ? 0 : to_value(points)(0x1p-1040));
}

ExactDistance exact_distance(const PreparedPoints& points) {
  return {.dim = points.sources().dim,
          .term = points.formula.term,
          .root = points.formula.takes_root(),
          .transform = points.scaling.metric->transform,
          .marks_zeros = points.sources().dim > points.input_dim,
          .exponent = points.sources().unscaled ? 0 : points.scaling.exponent};
}

}  // namespace

Index Search::least_bytes(const PreparedPoints& points, Index k) {
  return std::min(band_of(points), points.targets().padded()) * bytes_of_target(points, k) +
         greatest_of(*points.runtime, points.kernel->workspace_bytes(1, 1),
                     "comparing the kernels");
}

Index Search::wanted_bytes(const PreparedPoints& points, Index k) {
  const Index lists = std::min(points.targets().most_places(),
                               most_list_bytes(points) / bytes_of_target(points, k) + 1);
  return lists * bytes_of_target(points, k) + (copies_sources(points, k) ? copy_bytes(points) : 0);
}

Index Search::wanted() const {
  return found_.k == 0 ? 0 : found_.k + (found_.without_own_row && !turns_ ? 1 : 0);
}

bool Search::mirrors() const {
  return points_.sets.size() == 1 && !points_.exchange && !turns_ && !lists_.near.nearest_only &&
         points_.sources().dim >= kLeastMirroredDim &&
         (runtime_.device->is_host() || points_.pairs() > kMostAheadPairs);
}

void Search::run() {
  const PointSet& targets = points_.targets();
  const Index band = band_of(points_);
  units_ = {.units = ceil_div(targets.count, band),
            .work_before =
                [this, band](Index unit) {
                  return std::min(unit * band, points_.targets().count) * points_.sources().count;
                },
            .launch = [this](const Rounds& rounds, Range bands) { launch(rounds, bands); }};
  if (points_.exchange) units_.held = strips_of(targets.held, band);
  points_.describe(job_.report);
  job_.report.kernel = points_.kernel->name(1);
  Pace pace(*runtime_.device);
  DeviceResults::run(units_, pace);
}

Index Search::copy_sources(Index room) {
  const PointSet& sources = points_.sources();
  const Index bytes = copy_bytes(points_);
  if (!copies_sources(points_, found_.k) || bytes > room / 2) return 0;
  source_rows_ = allocate_together(runtime_, bytes, "a copy of the points");
  engine::run(
      *runtime_.device,
      CopyToRows{
          sources.lossless(), sources.count, sources.dim, {source_rows_.get(), sources.single}});
  return bytes;
}

Index Search::place_vertices() {
  if (vertices_ == nullptr) return 0;
  turns_.emplace(points_, vertices_, band_of(points_));
  const Index work = band_of(points_) * points_.sources().count;
  std::vector<Index> before(units_.units + 1);
  for (Index band = 0; band < units_.units; ++band) {
    const bool idle =
        turns_->left_out[0][band] == Turns::kAll && turns_->left_out[1][band] == Turns::kAll;
    before[band + 1] = idle ? work / 64 : work;
  }
  if (points_.sharded())
    runtime_.ranks->allreduce(before.data(), std::ssize(before), comm::Reduce::max, "computing");
  std::partial_sum(before.begin(), before.end(), before.begin());
  units_.work_before = [before](Index unit) { return before[unit]; };
  return Turns::bytes(points_);
}

void Search::prepare() {
  const bool screens = points_.kernel->screens();
  const bool host = runtime_.device->is_host();
  const Index band = band_of(points_);
  const Index k = vertices_ == nullptr ? found_.k : kEdgeListK;
  const Index each = bytes_of_target(points_, k);
  Index room = spare_ - least_bytes(points_, k);
  room -= place_vertices();
  rule_.emplace(points_, room, turns_ ? 0 : wanted());
  room -= copy_sources(room);
  room = std::min(room, most_list_bytes(points_));
  listed_bands_ = std::clamp<Index>(room / (band * each) + 1, 1,
                                    ceil_div(points_.targets().most_places(), band));
  units_.most_units = listed_bands_ * (host || points_.exchange ? 1 : kGpuBatches);
  const Index targets = std::min(listed_bands_ * band, points_.targets().padded());
  const Index capacity = list_capacity(points_, k);
  memory_ = allocate_together(runtime_, targets * each, "the lists of neighbours");
  auto* distances = data_of<double>(memory_);
  auto* sources = reinterpret_cast<NearSource*>(distances + targets * capacity);
  auto* counts = reinterpret_cast<std::int32_t*>(sources + targets * capacity);
  lists_ = {.near = {.limits = reinterpret_cast<float*>(counts + 3 * targets),
                     .counts = counts,
                     .lists = sources,
                     .capacity = static_cast<std::int32_t>(capacity),
                     .interleaving = host ? 0 : 5,
                     .nearest_only = wanted() == 1 && !turns_,
                     .widening_factor = kWidening * (screens ? kScreenWidening : 1),
                     .widening_terms = reinterpret_cast<float*>(counts + 4 * targets)},
            .band = rule_->band(),
            .kept = counts + targets,
            .filled = counts + 2 * targets,
            .distances = distances,
            .status = reinterpret_cast<BandStatus*>(counts + 5 * targets),
            .to_value = to_value(points_),
            .vertices = turns_ ? data_of<Vertex>(turns_->by_place) - points_.targets().held.begin
                               : nullptr};
}

void Search::launch(const Rounds& rounds, Range bands) {
  do {
    const Range part = overlap(bands, {bands.begin, bands.begin + listed_bands_});
    for (lists_.turn = 0; lists_.turn < (turns_ ? 2 : 1); ++lists_.turn) complete(rounds, part);
    bands.begin += listed_bands_;
  } while (bands.size() > 0);
}

void Search::complete(const Rounds& rounds, Range bands) {
  const Range targets = positions_of(bands, band_of(points_), points_.targets().count);
  lists_.near.first_target = targets.begin;
  lists_.targets = targets.size();
  const PointSet& own = points_.targets();
  const bool screens = points_.kernel->screens();
  const double underflow = screens ? 3 * kScreenUnderflow * static_cast<double>(own.dim) : 0;
  const Index panel_bytes = points_.kernel->packed_bytes();
  engine::run(
      *runtime_.device,
      OpenLists{
          .lists = lists_,
          .value = lists_.to_value(found_.radius),
          .term = 1.01F * (widening_term(points_) + static_cast<float>(underflow)),
          .share = 6 * kScreenShare * kScreenWidening * kWidening / (1 - kScreenShare),
          .packed = screens && targets.size() > 0
                        ? own.packed.get() + (targets.begin - own.held.begin) / kPanel * panel_bytes
                        : nullptr,
          .panel_bytes = panel_bytes});
  // The sources that a rank holds are the likeliest to be near its targets, so they come first.
  meet(rounds, targets, points_.sources().points());
  if (points_.exchange) meet_others(rounds, targets);
  engine::run(*runtime_.device, CloseLists{chosen({}, true)});
}

void Search::meet_others(const Rounds& rounds, Range targets) {
  const PointSet& sources = points_.sources();
  const Index blocks = ceil_div(sources.count, sources.block);
  const Index words = ceil_div(blocks, 64);
  std::vector<std::int64_t> needed(runtime_.ranks->size() * words);  // A bit for each block.
  const std::vector<BandStatus> limits = targets.size() > 0 ? prune() : std::vector<BandStatus>();
  for (Index block = 0; block < blocks && targets.size() > 0; ++block) {
    Sweep sweep(points_, *rule_, targets, run_of(block, sources.block, sources.count), 1,
                left_out());
    if (sweep.next(limits, 1).empty()) continue;
    needed[runtime_.ranks->rank() * words + block / 64] |= std::int64_t{1} << block % 64;
  }
  runtime_.ranks->allreduce(needed.data(), std::ssize(needed), comm::Reduce::sum, "computing");
  points_.exchange_of(sources).ring(
      [&](int rank, Range positions) {
        const Index block = positions.begin / sources.block;
        return (needed[rank * words + block / 64] >> block % 64 & 1) != 0;
      },
      [&](const Panels& block) {
        if (overlap(block.positions, sources.held).size() == 0) meet(rounds, targets, block);
      },
      turns_ ? Cargo{Lines::of(data_of<Vertex>(turns_->by_place)), Lines::kIn<Vertex>} : Cargo{});
}

void Search::meet(const Rounds& rounds, Range targets, const Panels& block) {
  if (targets.size() == 0 || block.positions.size() == 0) return;
  if (turns_) {
    const Index place = points_.exchange ? points_.exchange->place_of(block.positions) : 0;
    lists_.source_vertices = data_of<Vertex>(turns_->by_place) + (place - block.positions.begin);
  }
  const Index first_panels = lists_.near.nearest_only
                                 ? kFirstPanelsForOne
                                 : std::max<Index>(ceil_div(wanted(), kPanel), 1);
  const auto fresh_sweep = [&] {
    return Sweep(points_, *rule_, targets, block.positions, first_panels, left_out());
  };
  // The other ranks need signs of life.
  const auto most_panels = static_cast<Index>(std::clamp(
      rounds.pairs_per_second() / static_cast<double>(targets.size() * kPanel), 1.0, 0x1p30));
  const Product product{points_.targets().points(), block, lists_.near};
  const bool short_launches =
      targets.size() <= lists_.band || targets.size() * block.positions.size() <= kMostAheadPairs;
  std::optional<Index> launched = 0;
  if (!points_.skips && !runtime_.device->is_host() && short_launches) {
    launched = run_ahead(rounds, product, fresh_sweep(), most_panels);
  }
  if (!launched) return empty_lists(block, true);

  Sweep sweep = fresh_sweep();
  std::vector<BandStatus> status =
      points_.skips ? prune() : std::vector(ceil_div(lists_.targets, lists_.band), kUnlimited);
  for (Index i = 0; i < *launched; ++i) sweep.next(status, most_panels);
  Planes planes(points_, lists_);
  for (std::span<const Task> tasks;
       !(tasks = sweep.next(status, most_panels, mirrors(), &planes)).empty();) {
    // The host turns each part into items while a GPU works on the last.
    for (Index part = 0; part * kTasksAtOnce < std::ssize(tasks); ++part) {
      const Range own = run_of(part, kTasksAtOnce, std::ssize(tasks));
      rounds.multiply(product, tasks.subspan(own.begin, own.size()));
    }
    status = prune();
    planes.follow(tasks);
    if (std::ranges::any_of(status, &BandStatus::crowded)) empty_lists(block, false);
    runtime_.ranks->pulse("computing");
  }
  empty_lists(block, true);
}

std::optional<Index> Search::run_ahead(const Rounds& rounds, const Product& product, Sweep sweep,
                                       Index most_panels) {
  Device& device = *runtime_.device;
  const std::vector sound(ceil_div(lists_.targets, lists_.band), kUnlimited);
  Lists together = lists_;
  together.band = lists_.targets;
  device.zero(lists_.status, sizeof(BandStatus));
  std::uint64_t launches = 0;
  for (std::span<const Task> tasks; !(tasks = sweep.next(sound, most_panels, mirrors())).empty();
       ++launches) {
    rounds.multiply(product, tasks);
    engine::run(device, FindOverflows{together, ~launches});
    engine::run(device, PruneLists{together, wanted(), rule_->needed()});
  }
  const BandStatus status = download<BandStatus>(device, lists_.status, 1)[0];
  if (status.overflowed == 0) return std::nullopt;
  if (status.crowded != 0) empty_lists(product.sources, false);
  // Pruning has undone every launch from the first overflow on.
  return static_cast<Index>(~status.overflowed);
}

std::vector<BandStatus> Search::prune() {
  Device& device = *runtime_.device;
  const Index bands = ceil_div(lists_.targets, lists_.band);
  device.zero(lists_.status, bands * Index{sizeof(BandStatus)});
  engine::run(device, FindOverflows{lists_});
  engine::run(device, PruneLists{lists_, wanted(), rule_->needed()});
  return download<BandStatus>(device, lists_.status, bands);
}

ChosenLists Search::chosen(const Panels& block, bool all) const {
  const PointSet& targets = points_.targets();
  const Index first = lists_.targets > 0 ? lists_.near.first_target - targets.held.begin : 0;
  return {lists_, found_, targets.rows() + first, first, block.rows, block.positions.begin, all};
}

void Search::empty_lists(const Panels& block, bool all) {
  Device& device = *runtime_.device;
  const PointSet& targets = points_.targets();
  const void* sources = block.unscaled != nullptr ? block.unscaled : block.exact;
  ExactDistance distance = exact_distance(points_);
  if (source_rows_) {
    sources = source_rows_.get();
    distance.y_stride = 1;
  }
  // Few targets leave a GPU enough threads for one at each listed source.
  const bool few = lists_.targets <= kFewTargets;
  const auto busy = static_cast<std::uint64_t>(all && !few ? wanted() : lists_.roomy());
  const MeasureLists measure{
      .chosen = chosen(block, all),
      .distance = distance,
      .targets =
          targets.lossless().from((lists_.near.first_target - targets.held.begin) * targets.dim),
      .sources = {const_cast<void*>(sources), targets.single},
      .sharing = device.is_host() ? 0 : std::min<int>(std::bit_width(busy / 2), 5)};
  if (distance.transform == Transform::sphere) {
    engine::run(device, MeasureArcs{measure});
  } else {
    engine::run(device, measure);
  }
  ChosenLists ranked = chosen(block, all);
  if (all && !points_.exchange && !found_.only_counts() && !turns_) {
    const Index untied = wanted() + wanted() / 4 + 1;  // A CPU's heap is the quicker with ties.
    ranked.most_placed = device.is_host() ? std::min(untied, kCpuMostPlaced) : kGpuMostPlaced;
    const Index runs =
        ceil_div(std::min(wanted() + wanted() / 4, kGpuMostPlaced), PlaceLists::kRun);
    engine::run(device, PlaceLists{ranked, device.is_host() ? 1 : std::max<Index>(runs, 1)});
  }
  engine::run(device, RankLists{ranked});
}

double estimate_pairs_within(const PreparedPoints& points, double radius) {
  constexpr Index kSampled = 32;
  const Runtime& runtime = *points.runtime;
  const PointSet& targets = points.targets();
  const PointSet& sources = points.sources();
  // A smaller search is over before an estimate would pay.
  if (targets.count < 256 * kSampled) return 0;
  std::vector<Row> positions(kSampled);
  for (Index i = 0; i < kSampled; ++i) {
    positions[i] = static_cast<Row>((2 * i + 1) * targets.count / (2 * kSampled));
  }
  const Buffer sample = gather(runtime, targets, targets.reals(), positions);
  const Buffer counts = zeroed<std::int64_t>(*runtime.device, kSampled);
  run(*runtime.device, CountWithin{sources.reals(), sources.held.size(), sources.dim,
                                   points.formula.term, data_of<double>(sample), kSampled,
                                   to_value(points, false)(radius), data_of<std::int64_t>(counts)});
  if (sources.sharded) {
    runtime.collectives->allreduce(data_of<std::int64_t>(counts), kSampled, "sampling");
  }
  const auto found = download<std::int64_t>(*runtime.device, counts.get(), kSampled);
  const Index sum = std::accumulate(found.begin(), found.end(), -std::ranges::max(found));
  const double mean = static_cast<double>(sum) / (kSampled - 1) - (&targets == &sources ? 1 : 0);
  // Unlike devices may round differently, yet all must decide alike.
  return static_cast<double>(greatest_of(
      runtime, static_cast<Index>(mean * static_cast<double>(targets.count)), "sampling"));
}

}  // namespace pairsum::engine
