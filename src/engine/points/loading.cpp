#include "engine/points/loading.hpp"

#include <fmt/format.h>

#include <array>
#include <optional>
#include <utility>

#include "core/trace.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/staging.hpp"
#include "pairsum/error.hpp"

#include "core/remedy.hpp"
#include "engine/points/loading_steps.hpp"

namespace pairsum::engine {
namespace {

struct Survey {
  Box box{};
  Index first_bad = -1;       ///< An element's number, in position order.
  std::int64_t checksum = 0;  ///< Of this rank's copy.
};

Survey summarise(const Runtime& runtime, std::span<const FeatureSurvey> features) {
  Survey result;
  std::vector<std::int64_t> keys;  // With the top bit flipped, they rise as signed integers.
  for (const FeatureSurvey& feature : features) {
    for (const std::uint64_t key :
         {feature.highest, feature.lowest, feature.least, feature.first_bad}) {
      keys.push_back(static_cast<std::int64_t>(key ^ kTopBit));
    }
    atomic_add(&result.checksum, feature.checksum);
  }
  runtime.ranks->allreduce(keys.data(), std::ssize(keys), comm::Reduce::max, "checking the points");
  const auto key_at = [&](Index i) { return static_cast<std::uint64_t>(keys[i]) ^ kTopBit; };
  std::uint64_t first_bad = 0;
  for (Index feature = 0; feature < std::ssize(features); ++feature) {
    result.box.high.push_back(from_key(key_at(4 * feature)));
    result.box.low.push_back(from_key(~key_at(4 * feature + 1)));
    result.box.least.push_back(from_key(~key_at(4 * feature + 2)));
    first_bad = std::max(first_bad, key_at(4 * feature + 3));
  }
  result.first_bad = static_cast<Index>(~first_bad);
  return result;
}

/// Collective. It waits once for all sets.
std::vector<Survey> survey(const Runtime& runtime, const Sets& sets, bool checks) {
  Device& device = *runtime.device;
  const Index dim = sets[0]->dim;
  const Buffer found = zeroed<FeatureSurvey>(device, std::ssize(sets) * dim);
  auto* next = data_of<FeatureSurvey>(found);
  for (const auto& set : sets) {
    // Few points must still be spread over a GPU's threads.
    const Index length = !device.is_host() && set->count * dim < (1 << 21) ? 16 : kPanel;
    run(device, SurveyPoints{set->reals(), set->held, dim, std::exchange(next, next + dim), checks,
                             length});
  }
  const auto features = download<FeatureSurvey>(device, found.get(), std::ssize(sets) * dim);
  std::vector<Survey> surveys;
  surveys.reserve(sets.size());
  for (Index i = 0; i < std::ssize(sets); ++i) {
    surveys.push_back(summarise(runtime, std::span(features).subspan(i * dim, dim)));
  }
  return surveys;
}

/// Returns the checksum of what this rank read.
std::int64_t distribute(const Runtime& runtime, const PointSet& set, const MatrixView& view,
                        Timings& seconds) {
  Device& device = *runtime.device;
  const Stopwatch whole;
  Dealing dealing{runtime, holders_of(runtime, view), set.held, set.piece_bytes};
  const Range own = dealing.have[runtime.ranks->rank()];
  const bool has_all = view.data != nullptr && view.rows == set.count && view.columns == set.dim;
  if (set.sharded && least_of(runtime, has_all && !set.given ? 1 : 0, "reading the points") != 0) {
    dealing.have = set.shares;
  }
  const bool on_host = view.memory == Memory::host;
  const Buffer device_checksum = on_host ? Buffer() : zeroed<std::int64_t>(device, 1);
  std::int64_t checksum = 0;
  ConvertRows convert{.from = Elements(set.given ? numbered_from(view, own.begin) : view),
                      .columns = set.dim,
                      .to_stride = set.dim,
                      .checksum = on_host ? &checksum : data_of<std::int64_t>(device_checksum)};
  Staging staging(runtime);
  double reading = 0;
  const auto read = [&](Range rows, void* piece) {
    const Stopwatch watch;
    convert.rows = rows;
    convert.to = {piece, set.single};
    staging.send(convert, view.memory);
    reading += watch.seconds();
  };
  const auto store = [&](Range rows, void* piece) {
    const ElementType type = set.single ? ElementType::f32 : ElementType::f64;
    const Index end = rows.end == set.count ? set.padded() : rows.end;
    run(device, StoreRows{Elements(with_strides({piece, type, rows.size(), set.dim})),
                          rows.size(),
                          set.reals(),
                          {rows.begin - set.held.begin, end - set.held.begin},
                          set.dim});
  };
  dealing.run(set.dim * set.reals().element_bytes(), read, store, "broadcasting the " + set.role);
  seconds.reading += reading;
  seconds.broadcast += whole.seconds() - reading;
  return device_checksum ? download<std::int64_t>(device, device_checksum.get(), 1)[0] : checksum;
}

void compare_copies(const Runtime& runtime, const PointSet& set, std::int64_t read,
                    std::int64_t copy) {
  std::array<std::int64_t, 2> sums{read, copy};
  runtime.ranks->allreduce(sums.data(), 2, comm::Reduce::sum, "checking the points");
  runtime.ranks->agree("checking the points", [&] {
    if (sums[0] == (set.sharded ? sums[1] : copy)) return;
    const std::string holder =
        set.sharded ? "the ranks' shares" : fmt::format("rank {}'s copy", runtime.ranks->rank());
    throw Error(corruption_message(holder + " of the " + set.role));
  });
}

bool is_all_zero(const Runtime& runtime, const MatrixView& view) {
  constexpr double kZero = 0;
  const Range rows{0, view.rows};
  return checksum_of(runtime, view, rows) ==
         checksum_of(runtime, {&kZero, ElementType::f64, view.rows, view.columns, 0, 0}, rows);
}

/// Collective. Refuses points that have lost their differences on the way to the working precision.
void check_digits(const Runtime& runtime, const PointSet& set, const MatrixView& view,
                  const Box& box) {
  /// The last digit of a float of this size is near the smallest normal one.
  constexpr double kFloatTiny = 0x1p-102;
  const double size = std::max(std::ranges::max(box.high), -std::ranges::min(box.low));
  // A target may well be the origin.
  if (set.single ? size >= kFloatTiny || set.role != "points" : size < 0x1p53) return;
  runtime.ranks->agree("checking the points", [&] {
    if (set.given ? view.rows == 0 : runtime.ranks->rank() != 0) return;
    if (!set.single)
      return check_elements(runtime, view, set.role, true, set.given.value_or(Range{}).begin);
    if (view.type != ElementType::f64 || is_all_zero(runtime, view)) return;
    throw InputError(
        fmt::format("all values of {} are below {:.0e} in size, where float32 starts to round "
                    "numbers to 0; use {} or rescale the data",
                    name_of(view, set.role), kFloatTiny, option_text("precision", "f64")));
  });
}

/// Returns the checksum of what this rank read, if the points had to travel.
std::optional<std::int64_t> fill(const Runtime& runtime, PointSet& set, const MatrixView& view,
                                 Timings& seconds) {
  const Index count = set.held.size();
  const Index bytes = set.exact_bytes(count) / set.dim * (set.dim + set.spare_features);
  set.exact = allocate_together(runtime, bytes, "the " + set.role);
  if (is_local(runtime, view)) set.given = holders_of(runtime, view)[runtime.ranks->rank()];
  Device& device = *runtime.device;
  const bool travels = runtime.ranks->size() > 1 || view.memory == Memory::host;
  set.order_on_device = allocate<Row>(device, count);
  if (!travels) {
    run(device, StoreRows{Elements(view),
                          set.count,
                          set.reals(),
                          {0, set.padded()},
                          set.dim,
                          data_of<Row>(set.order_on_device)});
  }
  set.order = numbers_in(set.held);
  if (!travels) return std::nullopt;
  upload(device, set.order_on_device.get(), set.order);
  return distribute(runtime, set, view, seconds);
}

}  // namespace

Box load(const Runtime& runtime, const Sets& sets, std::span<const MatrixView> views,
         Timings& seconds) {
  const TraceRange trace("pairsum: load points");
  std::vector<std::optional<std::int64_t>> read;
  read.reserve(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    read.push_back(fill(runtime, *sets[i], views[i], seconds));
  }
  const std::vector<Survey> surveys = survey(runtime, sets, read.front() || read.back());
  Box box;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const PointSet& set = *sets[i];
    if (const Index bad = surveys[i].first_bad; bad >= 0) {
      refuse_value(runtime, views[i], set.role, bad / set.dim, bad % set.dim);
    }
    if (const auto& checksum = read[i])
      compare_copies(runtime, set, *checksum, surveys[i].checksum);
    check_digits(runtime, set, views[i], surveys[i].box);
    box.join(surveys[i].box);
  }
  return box;
}

Box bound(const Runtime& runtime, const Sets& sets) {
  Box box;
  for (const Survey& found : survey(runtime, sets, false)) box.join(found.box);
  return box;
}

void Box::join(const Box& other) {
  if (low.empty()) *this = other;
  for (std::size_t f = 0; f < low.size(); ++f) {
    low[f] = std::min(low[f], other.low[f]);
    high[f] = std::max(high[f], other.high[f]);
    least[f] = std::min(least[f], other.least[f]);
  }
}

}  // namespace pairsum::engine
