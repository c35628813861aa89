#include "engine/checkpoint/journal.hpp"

#include <fmt/format.h>

#include <utility>

#include "comm/solo.hpp"
#include "core/metric.hpp"
#include "core/trace.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kSaving = "saving the checkpoint";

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
  const bool narrow = precision == Precision::automatic && is_narrow(whole.type);
  std::string text =
      sound ? fmt::format("\n{} {} {:d} {}", whole.rows, whole.columns, narrow, checksum)
            : "\nnone";
  comm::broadcast(*runtime.ranks, text, "reading the input");
  return text;
}

Journal::Journal(const Runtime& runtime, const Options& options, const std::string& identity,
                 std::span<const MatrixView> inputs, bool may_replace)
    : runtime_(runtime),
      path_(options.checkpoint),
      every_seconds_(options.checkpoint_every_seconds) {
  comm::Ranks& ranks = *runtime.ranks;
  const std::string job = describe_job(runtime, options, identity, inputs);
  contents_.producer = describe_producer(runtime, options);
  std::int64_t format = 0;  // Of a file that this job can resume.
  ranks.agree("reading the checkpoint", [&] {
    if (!(every_seconds_ >= 0)) {
      throw InputError("the time between checkpoints must be 0 or more seconds");
    }
    if (ranks.rank() != 0) return;
    claim_.emplace(path_, CheckpointClaim::Purpose::job);
    file_.emplace(path_);
    unread_ = open_checkpoint(path_);
    contents_.fingerprint = fingerprint_of(job);
    on_disk_ = unread_.has_value();
    if (!unread_) return;
    const auto alone = comm::solo_ranks();
    CheckpointReader head(*alone, &*unread_, path_);
    if (head.value<Fingerprint>() == contents_.fingerprint) {
      format = head.format();
    } else if (!may_replace) {
      throw InputError(unusable_checkpoint(path_, "belongs to other inputs or options"));
    }
  });
  ranks.broadcast(&format, sizeof format, 0, "reading the checkpoint");
  std::istream* file = unread_ ? &*unread_ : nullptr;
  if (format != 1) {
    adopt(format == 0 ? contents_ : parse_checkpoint(runtime, file, path_));
  } else if (auto found =
                 convert_format1(runtime, file, path_, identity, inputs, options.precision)) {
    adopt(std::move(*found));
  } else {
    resumed_ = awaits_product_ = true;
  }
}

void Journal::begin_product(const ProductInputs& product) {
  if (!std::exchange(awaits_product_, false)) return;
  adopt(convert_format1(unread_ ? &*unread_ : nullptr, path_, product));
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
  unread_.reset();
  since_save_.lap();
}

const Entry* Journal::replay(const std::string& name, Index most_columns) {
  std::deque<Entry>& entries = contents_.entries;
  if (replayed_ == entries.size()) return nullptr;
  if (entries[replayed_].name != name) refuse_contents();
  if (Entry& whole = entries[replayed_]; whole.columns > most_columns) {
    Entry front{name, most_columns,
                whole.values.take(whole.values.size() / whole.columns * most_columns),
                whole.integers.take(whole.integers.size() / whole.columns * most_columns)};
    whole.columns -= most_columns;
    entries.insert(entries.begin() + static_cast<Index>(replayed_), std::move(front));
  }
  return &entries[replayed_++];
}

std::optional<Partial> Journal::take_partial(Index most_columns) {
  if (contents_.partials.empty()) return std::nullopt;
  Partial& first = contents_.partials.front();
  const Index stored = std::ssize(first.unit_exponents);
  const Index columns = std::min(stored, most_columns);
  std::vector<std::int64_t>& exponents = first.unit_exponents;
  Partial taken{first.name,
                first.done,
                {exponents.begin(), exponents.begin() + columns},
                first.error,
                first.words.take(first.words.size() / stored * columns)};
  exponents.erase(exponents.begin(), exponents.begin() + columns);
  if (columns == stored) contents_.partials.pop_front();
  return taken;
}

std::string Journal::next_name() const {
  return replayed_ < contents_.entries.size() ? contents_.entries[replayed_].name
                                              : name_under_way();
}

std::optional<GridSizes> Journal::sizes_for(const std::vector<Index>& counts) const {
  if (contents_.partials.empty() ||
      !std::ranges::equal(contents_.orders, counts, {}, &Stored<Row>::size))
    return {};
  return contents_.sizes;
}

void Journal::record(Entry entry) {
  changed_ = true;
  if (contents_.partials.empty()) contents_.orders.clear();
  contents_.entries.push_back(std::move(entry));
  replayed_ = contents_.entries.size();
}

void Journal::amend(Entry entry) {
  changed_ = true;
  if (replayed_ == 0 || contents_.entries[replayed_ - 1].name != entry.name) {
    return record(std::move(entry));
  }
  contents_.entries[replayed_ - 1] = std::move(entry);
}

void Journal::refuse_contents() const {
  refuse(runtime_, unusable_checkpoint(path_, "does not fit this job's sizes"));
}

std::string Journal::write() {
  comm::Ranks& ranks = *runtime_.ranks;
  // After a failure, a rank must still take its part in what the others do.
  std::string failure;
  const auto attempt = [&](bool applies, const std::function<void()>& work) {
    try {
      if (applies && failure.empty()) work();
    } catch (const Error& error) {
      failure = fmt::format("the checkpoint was not saved, and any earlier one is intact: {}",
                            error.what());
    }
  };
  const bool root = ranks.rank() == 0;
  std::string name;
  attempt(root, [&] { claim_->confirm(); });
  attempt(root && ranks.size() > 1, [&] { name = file_->share(); });
  const std::optional<FilePart> part = open_together(runtime_, name, path_);
  const auto sink = [&](std::string_view bytes, Index offset) {
    attempt(true, [&] { part ? part->write(bytes, offset) : file_->write(bytes); });
  };
  write_checkpoint(ranks, contents_, sink, part.has_value());
  attempt(part.has_value(), [&] { part->finish(); });
  for (const std::string& other : ranks.allgather(failure, kSaving)) {
    if (failure.empty()) failure = other;
  }
  attempt(root, [&] { file_->commit(); });
  if (root) file_->discard();
  return failure;
}

void Journal::save(const std::function<Snapshot()>& snapshot, bool vital) {
  const TraceRange trace("pairsum: checkpoint");
  const Stopwatch watch;
  if (snapshot) {
    Snapshot now = snapshot();
    contents_.sizes = now.sizes;
    contents_.orders = std::move(now.orders);
    contents_.partials.push_front(std::move(now.partial));
  }
  const std::string failure = write();
  if (snapshot) contents_.partials.pop_front();
  runtime_.ranks->agree(kSaving, [&] {
    if (!failure.empty() && vital) throw Error(failure);
    if (!failure.empty()) runtime_.say(failure);
  });
  on_disk_ = true;
  save_seconds_ = watch.seconds();
  since_save_.lap();
}

void Journal::close() {
  std::int64_t wanted = changed_ && (on_disk_ || age_.seconds() >= kWorthKeepingSeconds) ? 1 : 0;
  runtime_.ranks->broadcast(&wanted, sizeof wanted, 0, kSaving);
  if (wanted != 0) save({}, false);
  changed_ = false;
}

}  // namespace pairsum::engine
