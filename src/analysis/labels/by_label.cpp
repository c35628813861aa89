#include "analysis/labels/by_label.hpp"

#include "engine/reductions/weighted_sum_steps.hpp"

namespace pairsum::analysis {
namespace {

/// The most room for sums. A GPU wants many targets in a launch, and a CPU wants its cache.
constexpr Index kGpuWindowBytes = Index{4} << 30;
constexpr Index kCpuWindowBytes = Index{16} << 20;

/// Smaller labels cost less to sum over than to test for equal points.
constexpr Index kLeastTestedLabel = 64;

}  // namespace

LabelResults LabelReduction::run(Pace& pace) {
  schedule_.emplace(points_, pace, list_);
  points_.describe(job_.report);
  schedule_->describe(job_.report, 1);
  run_pass(job_, points_, *schedule_, *this);
  return std::move(results_);
}

Index LabelReduction::largest_label() const {
  Index largest = 0;
  for (Index label = 0; label < labels_; ++label) {
    largest = std::max(largest, members(label).size());
  }
  return largest;
}

Index LabelReduction::room() const {
  // With sharded points, all ranks must cut the labels into the same batches.
  const Index fixed_bytes = LabelledPoints::bytes(points_) + (own_words() + labels_) * 8 +
                            schedule_->workspace_bytes(1, 1);
  return spare_ - greatest_of(runtime_, fixed_bytes, "comparing the kernels");
}

void LabelReduction::allocate_window() {
  const Index strip = set_.strip;
  const Index room =
      std::min(this->room(), runtime_.device->is_host() ? kCpuWindowBytes : kGpuWindowBytes);
  const Index cell_bytes = strip * points_.limbs() * 8;  // One strip's sums for one label.
  require_memory(runtime_, cell_bytes - room, "the sums of " + std::to_string(labels_) + " groups");
  window_labels_ = std::clamp<Index>(room / cell_bytes, 1, labels_needed({0, set_.count}).size());
  const Index strips = std::clamp<Index>(room / (cell_bytes * window_labels_), 1,
                                         ceil_div(set_.most_places(), strip));
  list_.most_units = strips;
  window_ = allocate_together(runtime_, strips * window_labels_ * cell_bytes, "the groups' sums");
}

void LabelReduction::start(const std::optional<Partial>& saved) {
  const engine::Scaling& scaling = points_.scaling;
  unit_ = saved ? saved->unit_exponents[0]
                : scaling.entry_exponent - exponent_to_fill(static_cast<double>(largest_label()) *
                                                            scaling.largest_entry);
  spare_ = points_.spare();
  require_memory(runtime_, -room(), "the sums of " + std::to_string(labels_) + " groups");
  state_ = allocate_together(runtime_, own_words() * 8, "the groups' results");
  runtime_.device->zero(state_.get(), own_words() * 8);
  labelled_.emplace(points_, weight());
  plan();
}

Task LabelReduction::task_of(Index strip, Range sources) const {
  const Range targets = run_of(strip, set_.strip, set_.count);
  const Range needed = overlap(labelled(labels_needed(targets)), sources);
  return {targets, positions_of(strips_of(needed, set_.strip), set_.strip, set_.count)};
}

void LabelReduction::plan() {
  allocate_window();
  const Range all{0, set_.count};
  if (points_.skips) {
    first_work_ =
        skipping_.emplace(points_, largest_label()).first_work(list_.units, [&](Index strip) {
          return std::vector{task_of(strip, all)};
        });
  } else {
    first_work_ = {0};
    for (Index strip = 0; strip < list_.units; ++strip) {
      const Task task = task_of(strip, all);
      first_work_.push_back(first_work_.back() + task.targets.size() * task.sources.size());
    }
  }
  if (points_.exchange) list_.held = strips_of(set_.held, set_.strip);
  list_.launch = [this](const Rounds& rounds, Range strips) { launch(rounds, strips); };
  list_.error =
      skipping_ ? skipping_->error() : engine::summing_error(largest_label(), set_.single);
}

void LabelReduction::launch(const Rounds& rounds, Range strips) {
  const Range targets = positions_of(strips, set_.strip, set_.count);
  const Range needed = targets.size() > 0 ? labels_needed(targets) : Range{};
  // With sharded points, all ranks pass the same sources round.
  const Range swept = points_.exchange ? labels_needed({0, set_.count}) : needed;
  const Sums sums{data_of<std::int64_t>(window_), round_up(targets.size(), kPanel)};
  for (Index first = swept.begin; first < swept.end; first += window_labels_) {
    const Range batch = overlap({first, first + window_labels_}, swept);
    const LabelSums window{
        {sums, set_.single}, targets, overlap(batch, needed), labelled_->labels()};
    const Index bytes = window.labels.size() * points_.limbs() * sums.stride * 8;
    if (bytes > 0) runtime_.device->zero(window_.get(), bytes);
    std::vector<Task> tasks;
    for (Index strip = strips.begin; strip < strips.end; ++strip) {
      engine::add_task(tasks, task_of(strip, labelled(batch)));
    }
    if (skipping_) tasks = skipping_->thinned(tasks);
    labelled_->multiply(rounds, set_.points(),
                        {.wanted = window.labels,
                         .labelled = labelled(window.labels),
                         .first_target = targets.begin,
                         .sums = sums},
                        tasks, labelled(batch));
    if (bytes > 0) fold(window);
  }
}

void LabelReduction::finish() {
  Stopwatch watch;
  runtime_.device->wait();  // A process alone has not waited for a short product until now.
  job_.computing_seconds += watch.lap();
  window_.reset();
  const double computed = job_.computing_seconds;
  conclude();
  job_.report.timings.reduction += watch.seconds() - (job_.computing_seconds - computed);
}

/// A job that stops meanwhile saves the pass as computed.
LabelReduction::SmallSums::SmallSums(const LabelReduction& pass, Take take)
    : pass_(pass),
      plain_(pass.job_, pass.points_,
             [&pass] {
               const engine::Strategy& strategy = *pass.schedule_;
               pass.job_.save_or_stop([&] {
                 return snapshot_of(pass.points_, pass, strategy.all_units(), strategy.error());
               });
             }),
      take_(std::move(take)) {}

double LabelReduction::SmallSums::least_trusted(Index label) const {
  const PreparedPoints& points = pass_.points_;
  if (points.formula.decays()) {
    // Every statistic sets a sum beside those within a group, where each point's own term is 1.
    const double least = points.least_trusted(pass_.schedule_->error());
    return least <= pass_.weight() ? 0 : least;
  }
  if (!points.scaling.judged_by_entries) return 0;
  return points.least_trusted(engine::summing_error(pass_.members(label).size(), points.single()));
}

/// Empty rows and discrete features give labels whose points are all equal, and whose sums are
/// rightly 0.
bool LabelReduction::SmallSums::is_one_point(Range members) {
  if (members.size() < kLeastTestedLabel || pass_.points_.formula.decays())
    return members.size() == 1;
  const auto first = static_cast<Row>(members.begin);
  const auto [known, fresh] = one_point_.try_emplace(first);
  if (fresh) {
    const SumRequest spread{first, first, static_cast<Row>(members.end), 0};
    known->second = plain_.sums({&spread, 1})[0] == 0;
  }
  return known->second;
}

void LabelReduction::SmallSums::add(Index position, Index label) {
  const Range sources = pass_.members(label);
  const Index end = is_one_point(sources) ? sources.begin + 1 : sources.end;
  const bool zero = !pass_.points_.formula.decays() && end == sources.begin + 1 &&
                    position >= sources.begin && position < sources.end;
  // Even an empty request keeps its place in the order.
  requests_.push_back({static_cast<Row>(position), static_cast<Row>(sources.begin),
                       static_cast<Row>(zero ? sources.begin : end), 0});
  if (requests_.size() >= engine::ByDifferences::kRequestsAtOnce) flush();
}

void LabelReduction::SmallSums::settle(std::vector<Row> doubtful,
                                       const std::function<void(std::span<const Row>)>& ask) {
  if (pass_.set_.sharded) {
    engine::Stored<Row> all;
    all.append(pass_.runtime_, std::move(doubtful));
    all.visit(*pass_.runtime_.ranks, ask);
  } else {
    ask(doubtful);
  }
  flush();
}

void LabelReduction::SmallSums::flush() {
  const std::vector<double> sums = plain_.sums(requests_);
  if (!std::ranges::all_of(sums, is_finite)) refuse_overflow(pass_.runtime_);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const SumRequest& request = requests_[i];
    const Index label = pass_.label_at(request.begin);
    const Index copies = request.end - request.begin == 1 ? pass_.members(label).size() : 1;
    take_(request.target, label, sums[i] * static_cast<double>(copies));
  }
  requests_.clear();
}

}  // namespace pairsum::analysis
