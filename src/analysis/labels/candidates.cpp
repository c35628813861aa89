#include "analysis/labels/candidates.hpp"

#include <utility>

namespace pairsum::analysis {
namespace {

/// The most room for gathered points. A GPU wants many in a launch, and a CPU wants its cache.
constexpr Index kGpuBytes = Index{1} << 30;
constexpr Index kCpuBytes = Index{16} << 20;

/// A GPU's launch for one small label would take longer to start than to run.
constexpr Index kGpuLabelsAtOnce = 64;
constexpr Index kCpuLabelsAtOnce = 4;

}  // namespace

void choose_candidates(Device& device, ChooseCandidates choice) {
  // One thread of a GPU would take milliseconds over hundreds of labels.
  choice.run = choice.silhouette && !device.is_host() ? LabelFrames::kAtOnce : choice.frames.labels;
  Buffer least_means;
  if (choice.silhouette) {
    least_means = zeroed<std::uint64_t>(device, choice.count());
    choice.least_means = data_of<std::uint64_t>(least_means);
    run(device, FindLeastMeans{choice});
  }
  run(device, choice);
  device.wait();
}

Candidates::Candidates(const PreparedPoints& points, const ChooseCandidates& choice,
                       const LabelledPoints& labelled, const Sums& interiors, Index room)
    : points_(points),
      set_(points.sources()),
      device_(*points.runtime->device),
      choice_(choice),
      labelled_(labelled),
      interiors_(interiors),
      labels_at_once_(device_.is_host() ? kCpuLabelsAtOnce : kGpuLabelsAtOnce) {
  // Sharded ranks must make the same batches, though their candidates differ.
  if (points.exchange) labels_at_once_ = 1;
  const Index labels = choice.frames.labels;
  const std::pair<void**, Index> arrays[] = {
      {&marks_, labels * set_.block / Marks::kBits * 8},
      {&counts_, labels * 8},
      {&exact_, set_.exact_bytes(set_.block)},
      {&packed_, set_.block / kPanel * points.kernel->packed_bytes()},
      {&centres_, set_.block / set_.strip * set_.dim * 8},
      {&sums_, labels_at_once_ * set_.block * points.limbs() * 8}};
  Index block_bytes = 0;
  for (const auto& array : arrays) block_bytes += round_up(array.second, 256);
  require_memory(*points.runtime, block_bytes - room, "the points that bounds leave");
  room = std::min(room, device_.is_host() ? kCpuBytes : kGpuBytes);
  most_blocks_ = std::clamp<Index>(room / block_bytes, 1, ceil_div(set_.most_places(), set_.block));
  memory_ = allocate_together(*points.runtime, most_blocks_ * block_bytes,
                              "the points that bounds leave");
  std::byte* next = memory_.get();
  for (const auto& [array, bytes] : arrays) {
    *array = std::exchange(next, next + most_blocks_ * round_up(bytes, 256));
  }
}

SumByLabel Candidates::start_sums(Range labels, Range targets) const {
  const SumByLabel epilogue{
      .wanted = labels,
      .labelled = members(labels),
      .first_target = targets.begin,
      .sums = {static_cast<std::int64_t*>(sums_), round_up(targets.size(), kPanel)}};
  const Index bytes = labels.size() * points_.limbs() * epilogue.sums.stride * 8;
  if (bytes > 0) device_.zero(sums_, bytes);
  return epilogue;
}

void Candidates::add_panels(std::vector<Task>& tasks, Range targets, Range sources) const {
  if (targets.size() <= 0 || sources.size() <= 0) return;
  const Range panels = positions_of(strips_of(sources, kPanel), kPanel, set_.count);
  // Only a task within one strip may start in the middle of it.
  const Index cut = std::min(round_up(panels.begin, set_.strip), panels.end);
  if (panels.begin < cut) tasks.push_back({targets, {panels.begin, cut}});
  if (cut < panels.end) tasks.push_back({targets, {cut, panels.end}});
}

void Candidates::add(const Rounds& rounds, Range targets) {
  const Index labels = choice_.frames.labels;
  const Marks marks{targets, set_.block, static_cast<std::int64_t*>(marks_)};
  std::vector<CandidateStrip> strips;
  std::vector<Index> first_strips(labels + 1);
  if (targets.size() > 0) {
    device_.zero(marks.words, labels * marks.blocks() * marks.block_words() * 8);
    choice_.targets = targets;
    choice_.marks = marks;
    choose_candidates(device_, choice_);
    run(device_, CountCandidates{marks, labels, static_cast<Index*>(counts_)});
    const auto counts = download<Index>(device_, counts_, labels * marks.blocks());
    for (Index i = 0; i < std::ssize(counts); ++i) {
      const Index label = i / marks.blocks();
      for (Index number = 0; number * set_.strip < counts[i]; ++number) {
        strips.push_back({label, i % marks.blocks(), run_of(number, set_.strip, counts[i])});
      }
      first_strips[label + 1] = std::ssize(strips);
    }
  }
  const Buffer listed = upload(device_, strips);
  add_interiors(rounds, targets);
  for (Index first = 0; first < labels; first += labels_at_once_) {
    add_ends(rounds, targets, {first, std::min(first + labels_at_once_, labels)});
  }
  const Index most_strips = most_blocks_ * set_.block / set_.strip;
  for (Range batch{0, 0}; batch.begin < labels; batch.begin = batch.end) {
    const Index first = first_strips[batch.begin];
    do {
      ++batch.end;
    } while (batch.end < labels && batch.size() < labels_at_once_ &&
             first_strips[batch.end + 1] - first <= most_strips);
    const Index count = first_strips[batch.end] - first;
    add_gathered(
        rounds, batch,
        {choice_.frames, marks, set_.strip, data_of<CandidateStrip>(listed) + first, count},
        std::span(strips).subspan(first, count));
  }
  device_.wait();
}

/// A strip meets itself and the later ones of its interior.
void Candidates::add_interiors(const Rounds& rounds, Range targets) const {
  if (!choice_.interiors.symmetry) return;
  std::vector<Task> tasks;
  for (Index label = 0; label < choice_.frames.labels; ++label) {
    const Range inside = choice_.interiors.of(members(label));
    const Range own = overlap(inside, targets);
    for (Index first = own.begin; first < own.end; first += set_.strip) {
      const Range strip{first, first + set_.strip};
      tasks.push_back({strip, strip, Mirror::diagonal});
      tasks.push_back({strip, {strip.end, inside.end}, Mirror::all});
    }
  }
  labelled_.multiply(rounds, interiors_, tasks);
}

/// An interior meets its label's ragged ends.
void Candidates::add_ends(const Rounds& rounds, Range targets, Range labels) const {
  std::vector<Task> tasks;
  bool any_interior = false;
  for (Index label = labels.begin; label < labels.end; ++label) {
    const Range all = members(label);
    const Range inside = choice_.interiors.of(all);
    if (inside.size() == 0) continue;
    any_interior = true;
    add_panels(tasks, overlap(inside, targets), {all.begin, inside.begin});
    add_panels(tasks, overlap(inside, targets), {inside.end, all.end});
  }
  if (!any_interior) return;
  const Range own =
      tasks.empty() ? Range{} : Range{tasks.front().targets.begin, tasks.back().targets.end};
  const SumByLabel epilogue = start_sums(labels, own);
  labelled_.multiply(rounds, set_.points(), epilogue, tasks, epilogue.labelled);
  run(device_, AddOwnSums{{{epilogue.sums}, own, labels, labelled_.labels()},
                          points_.limbs(),
                          {interiors_.limbs - set_.held.begin, interiors_.stride}});
}

void Candidates::add_gathered(const Rounds& rounds, Range labels, const Gathered& list,
                              std::span<const CandidateStrip> strips) const {
  auto* centres = static_cast<double*>(centres_);
  const Panels gathered{{0, list.slots()}, exact_, packed_, set_.centres ? centres : nullptr};
  std::vector<Task> tasks;
  Range slots{};
  for (Index number = 0; number < list.strip_count; ++number) {
    const CandidateStrip& strip = strips[number];
    const Index next = (number + 1) * set_.strip;
    slots.end = number * set_.strip + strip.ranks.size();
    const bool goes_on =
        slots.end == next && next < list.slots() && strips[number + 1].label == strip.label;
    if (goes_on) continue;
    add_panels(tasks, slots, members(strip.label));
    slots.begin = next;
  }
  if (!tasks.empty()) {
    run(device_, GatherCandidates{list, {exact_, set_.single}, set_.points().centres, centres});
    points_.kernel->pack(gathered);
  }
  const SumByLabel epilogue = start_sums(labels, gathered.positions);
  labelled_.multiply(rounds, gathered, epilogue, tasks, epilogue.labelled);
  run(device_, KeepCandidates{list, labels.begin, {epilogue.sums, set_.single}, choice_.kept});
}

}  // namespace pairsum::analysis
