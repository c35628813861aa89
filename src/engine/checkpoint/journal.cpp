#include "engine/checkpoint/journal.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/metric.hpp"
#include "core/trace.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

/// Computing a shorter job again costs little, beside which saving it would be a burden.
constexpr double kWorthKeepingSeconds = 10;

/// Collective. Everything that the result depends on. It is part of the file format.
std::string describe_job(const Runtime& runtime, const Options& options,
                         const std::string& identity, std::span<const MatrixView> inputs) {
  std::string text = fmt::format("{}\n{} {:016x} {} {:d}", identity, metric_name(options.metric),
                                 bits_of(options.bandwidth.value_or(0)),
                                 static_cast<int>(options.precision), options.symmetry);
  for (const double length : options.bandwidths) text += fmt::format(" {:016x}", bits_of(length));
  if (options.coordinates == Coordinates::latlon) text += " latlon";
  for (const MatrixView& view : inputs) text += describe_input(runtime, view, options.precision);
  return text;
}

std::string describe_producer(const Runtime& runtime, const Options& options) {
  return fmt::format("pairsum {} on {} with kernel {}", PAIRSUM_RELEASE,
                     runtime.members[0].device.model, options.kernel);
}

}  // namespace

std::string describe_input(const Runtime& runtime, const MatrixView& view, Precision precision) {
  const MatrixView whole = outline_of(runtime, view, "the input");
  const Range own = holders_of(runtime, view)[runtime.ranks->rank()];
  const bool sound = whole.data != nullptr && whole.rows > 0 && whole.columns > 0;
  std::int64_t checksum =
      sound && own.size() > 0 ? checksum_of(runtime, numbered_from(view, own.begin), own) : 0;
  runtime.ranks->allreduce(&checksum, 1, comm::Reduce::sum, "reading the input");
  if (!sound) return "\nnone";
  return fmt::format("\n{} {} {:d} {}", whole.rows, whole.columns,
                     precision == Precision::automatic && is_narrow(whole.type), checksum);
}

Journal::Journal(const Runtime& runtime, const Options& options, const std::string& identity,
                 std::span<const MatrixView> inputs, bool may_replace)
    : runtime_(runtime),
      path_(options.checkpoint),
      every_seconds_(options.checkpoint_every_seconds) {
  comm::Ranks& ranks = *runtime.ranks;
  const std::string job = describe_job(runtime, options, identity, inputs);
  ranks.agree("reading the checkpoint", [&] {
    if (!(every_seconds_ >= 0)) {
      throw InputError("the time between checkpoints must be 0 or more seconds");
    }
    if (ranks.rank() != 0) return;
    claim_.emplace(path_, CheckpointClaim::Purpose::job);
    file_.emplace(path_);
    std::optional<std::string> bytes = read_checkpoint(path_);
    contents_.fingerprint = fingerprint_of(job);
    contents_.producer = describe_producer(runtime, options);
    on_disk_ = bytes.has_value();
    if (!bytes) return;
    CheckpointReader head(*bytes, path_);
    if (head.value<Fingerprint>() != contents_.fingerprint) {
      if (may_replace) return;
      throw InputError(unusable_checkpoint(path_, "belongs to other inputs or options"));
    }
    if (head.format() != 1) return adopt(parse_checkpoint(*bytes, path_));
    if (auto found = convert_format1(*bytes, path_, identity, inputs, options.precision)) {
      return adopt(std::move(*found));
    }
    unread_ = std::move(*bytes);
    resumed_ = true;
  });
  share_outline();
}

void Journal::begin_product(const ProductInputs& product) {
  if (!resumed_ || !contents_.entries.empty() || !contents_.partials.empty()) return;
  refuse_local(runtime_, product.alpha, "alpha, with a checkpoint of format 1,");
  runtime_.ranks->agree("reading the checkpoint", [&] {
    if (file_) adopt(convert_format1(std::exchange(unread_, {}), path_, product));
  });
  share_outline();
}

void Journal::share_outline() {
  std::string outline = file_ && resumed_ ? outline_of(contents_) : "";
  comm::broadcast(*runtime_.ranks, outline, "reading the checkpoint");
  resumed_ = !outline.empty();
  if (resumed_ && !file_) contents_ = parse_checkpoint(outline, path_);
  since_save_.lap();
}

void Journal::adopt(Checkpoint found) {
  resumed_ = !found.entries.empty() || !found.partials.empty();
  if (resumed_) runtime_.say("resuming from the checkpoint " + path_);
  if (resumed_ && found.producer != contents_.producer) {
    runtime_.say(fmt::format(
        "the checkpoint was made by {}, and this is {}: the result is as accurate, but its bits "
        "may differ from those of a run that was never stopped",
        found.producer, contents_.producer));
    contents_.producer = "several releases, devices or kernels";
  }
  found.producer = contents_.producer;
  contents_ = std::move(found);
}

const Entry* Journal::replay(const std::string& name, Index most_columns) {
  std::deque<Entry>& entries = contents_.entries;
  if (!file_ && replayed_ > 0) entries[replayed_ - 1] = {};
  if (replayed_ == entries.size()) return nullptr;
  if (entries[replayed_].name != name) refuse_contents();
  if (Entry& whole = entries[replayed_]; whole.columns > most_columns) {
    Entry front{name, most_columns, take_front(whole.values, most_columns, whole.columns),
                take_front(whole.integers, most_columns, whole.columns)};
    whole.columns -= most_columns;
    entries.insert(entries.begin() + static_cast<Index>(replayed_), std::move(front));
  }
  Entry& entry = entries[replayed_++];
  comm::broadcast(*runtime_.ranks, entry.values, "reading the checkpoint");
  comm::broadcast(*runtime_.ranks, entry.integers, "reading the checkpoint");
  return &entry;
}

std::optional<Partial> Journal::take_partial(Index most_columns) {
  if (contents_.partials.empty()) return std::nullopt;
  Partial& first = contents_.partials.front();
  const Index stored = std::ssize(first.unit_exponents);
  const Index columns = std::min(stored, most_columns);
  Partial taken{first.name, first.done, take_front(first.unit_exponents, columns, stored),
                first.error, take_front(first.words, columns, stored)};
  if (columns == stored) contents_.partials.pop_front();
  return taken;
}

std::string Journal::next_name() const {
  return replayed_ < contents_.entries.size() ? contents_.entries[replayed_].name
                                              : name_under_way();
}

std::optional<GridSizes> Journal::sizes_for(const std::vector<Index>& counts) const {
  const auto size_of = [](const std::vector<Row>& order) { return std::ssize(order); };
  if (contents_.partials.empty() || !std::ranges::equal(contents_.orders, counts, {}, size_of))
    return {};
  return contents_.sizes;
}

void Journal::record(Entry entry) {
  changed_ = true;
  if (contents_.partials.empty()) contents_.orders.clear();
  if (!file_) return;
  contents_.entries.push_back(std::move(entry));
  replayed_ = contents_.entries.size();
}

void Journal::amend(Entry entry) {
  changed_ = true;
  if (!file_) return;
  if (replayed_ == 0 || contents_.entries[replayed_ - 1].name != entry.name) {
    return record(std::move(entry));
  }
  contents_.entries[replayed_ - 1] = std::move(entry);
}

void Journal::refuse_contents() const {
  refuse(runtime_, unusable_checkpoint(path_, "does not fit this job's sizes"));
}

void Journal::save(const std::function<Snapshot()>& snapshot, bool vital) {
  const TraceRange trace("pairsum: checkpoint");
  const Stopwatch watch;
  Snapshot now = snapshot ? snapshot() : Snapshot{};
  const bool under_way = snapshot && file_;
  if (under_way) {
    contents_.sizes = now.sizes;
    contents_.orders = std::move(now.orders);
    contents_.partials.push_front(std::move(now.partial));
  }
  runtime_.ranks->agree("saving the checkpoint", [&] {
    if (!file_) return;
    try {
      claim_->confirm();
      write_checkpoint(contents_, *file_);
    } catch (const Error& error) {
      const std::string message = fmt::format(
          "the checkpoint was not saved, and any earlier one is intact: {}", error.what());
      if (vital) throw Error(message);
      runtime_.say(message);
    }
  });
  if (under_way) contents_.partials.pop_front();
  on_disk_ = true;
  save_seconds_ = watch.seconds();
  since_save_.lap();
}

void Journal::close() {
  std::int64_t wanted = changed_ && (on_disk_ || age_.seconds() >= kWorthKeepingSeconds) ? 1 : 0;
  runtime_.ranks->broadcast(&wanted, sizeof wanted, 0, "saving the checkpoint");
  if (wanted != 0) save({}, false);
  changed_ = false;
}

}  // namespace pairsum::engine
