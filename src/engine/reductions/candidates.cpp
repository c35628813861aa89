#include "engine/reductions/candidates.hpp"

#include "engine/schedule/budget.hpp"

namespace pairsum::engine {
namespace {

/// The most room for gathered points. A GPU wants many in a launch, and a CPU wants its cache.
constexpr Index kGpuBytes = Index{1} << 30;
constexpr Index kCpuBytes = Index{16} << 20;

}  // namespace

Candidates::Candidates(const PreparedPoints& points, const ChooseCandidates& choice,
                       const SumByLabel& all, Index room)
    : points_(points),
      set_(points.sources()),
      device_(*points.runtime->device),
      choice_(choice),
      all_(all) {
  const Index labels = choice.frames.labels;
  const std::pair<Buffer*, Index> arrays[] = {
      {&marks_, labels * set_.block / Marks::kBits * 8},
      {&counts_, labels * 8},
      {&exact_, set_.exact_bytes(set_.block)},
      {&packed_, set_.block / kPanel * points.kernel->packed_bytes()},
      {&centres_, set_.block / set_.strip * set_.dim * 8},
      {&sums_, set_.block * points.limbs() * 8}};
  Index block_bytes = 0;
  for (const auto& array : arrays) block_bytes += array.second;
  require_memory(*points.runtime, block_bytes - room, "the points that bounds leave");
  room = std::min(room, device_.is_host() ? kCpuBytes : kGpuBytes);
  most_blocks_ = std::clamp<Index>(room / block_bytes, 1, ceil_div(set_.count, set_.block));
  for (const auto& [buffer, bytes] : arrays) {
    *buffer =
        allocate_together(*points.runtime, most_blocks_ * bytes, "the points that bounds leave");
  }
}

Range Candidates::cover(Range positions) const {
  return positions_of(strips_of(positions, set_.strip), set_.strip, set_.count);
}

SumByLabel Candidates::epilogue_for(Index label) const {
  SumByLabel epilogue = all_;
  epilogue.wanted = {label, label + 1};
  epilogue.labelled = members(label);
  return epilogue;
}

void Candidates::add(const Rounds& rounds, Range targets) {
  const Index labels = choice_.frames.labels;
  const Marks marks{targets, set_.block, data_of<std::int64_t>(marks_)};
  std::vector<CandidateStrip> strips;
  std::vector<Index> first_strips(labels + 1);
  if (targets.size() > 0) {
    device_.zero(marks.words, labels * marks.blocks() * marks.block_words() * 8);
    choice_.targets = targets;
    choice_.marks = marks;
    run(device_, choice_);
    run(device_, CountCandidates{marks, labels, data_of<Index>(counts_)});
    const auto counts = download<Index>(device_, counts_.get(), labels * marks.blocks());
    for (Index i = 0; i < std::ssize(counts); ++i) {
      for (Index number = 0; number * set_.strip < counts[i]; ++number) {
        strips.push_back({i % marks.blocks(), run_of(number, set_.strip, counts[i])});
      }
      first_strips[i / marks.blocks() + 1] = std::ssize(strips);
    }
  }
  const Buffer listed = upload(device_, strips);
  add_interiors(rounds, targets);
  for (Index label = 0; label < labels; ++label) {
    const Range own{first_strips[label], first_strips[label + 1]};
    add_label(rounds,
              {choice_.frames, marks, label, set_.strip,
               data_of<CandidateStrip>(listed) + own.begin, own.size()},
              std::span(strips).subspan(own.begin, own.size()));
  }
  device_.wait();
}

/// A strip meets itself and the later ones of its interior, and then the label's ragged ends.
void Candidates::add_interiors(const Rounds& rounds, Range targets) const {
  std::vector<Task> mirrored;
  for (Index label = 0; label < choice_.frames.labels; ++label) {
    const Range all = members(label);
    const Range inside = choice_.interiors.of(all);
    if (inside.size() == 0) continue;
    const Range own = overlap(inside, targets);
    for (Index first = own.begin; first < own.end; first += set_.strip) {
      const Range strip{first, first + set_.strip};
      mirrored.push_back({strip, strip, Mirror::diagonal});
      mirrored.push_back({strip, {strip.end, inside.end}, Mirror::all});
    }
    const Task ends[] = {{own, cover({all.begin, inside.begin})},
                         {own, cover({inside.end, all.end})}};
    multiply(rounds, set_.points(), epilogue_for(label), ends, all);
  }
  if (!choice_.interiors.symmetry) return;
  const WeightedSum sum{.weights = all_.weights, .weight_stride = set_.padded(), .sums = all_.sums};
  multiply(rounds, set_.points(), sum, mirrored, {0, set_.count});
}

void Candidates::add_label(const Rounds& rounds, const Gathered& list,
                           std::span<const CandidateStrip> strips) const {
  const Points gathered{{0, list.slots()},
                        exact_.get(),
                        packed_.get(),
                        set_.centres ? data_of<double>(centres_) : nullptr};
  SumByLabel epilogue = epilogue_for(list.label);
  epilogue.sums = {data_of<std::int64_t>(sums_), list.slots()};
  std::vector<Task> tasks;
  for (Index number = 0; number < list.strip_count; ++number) {
    const Index first = number * set_.strip;
    add_task(tasks, {{first, first + strips[number].ranks.size()}, cover(epilogue.labelled)});
  }
  if (!tasks.empty()) {
    run(device_,
        GatherCandidates{
            list, {exact_.get(), set_.single}, set_.points().centres, data_of<double>(centres_)});
    points_.kernel->pack(gathered);
    device_.zero(sums_.get(), list.slots() * points_.limbs() * 8);
  }
  multiply(rounds, gathered, epilogue, tasks, epilogue.labelled);
  run(device_, KeepCandidates{list, {epilogue.sums, set_.single}, choice_.kept});
}

void Candidates::multiply(const Rounds& rounds, const Points& targets, const Epilogue& epilogue,
                          std::span<const Task> tasks, Range sources) const {
  Index pairs = 0;
  Range reach{sources.end, sources.begin};
  for (const Task& task : tasks) {
    pairs += task.targets.size() * task.sources.size();
    reach = {std::min(reach.begin, task.sources.begin), std::max(reach.end, task.sources.end)};
  }
  // Even one block of targets may take so long that the other ranks need signs of life.
  const auto parts = static_cast<Index>(static_cast<double>(pairs) / rounds.pairs_per_second()) + 1;
  const auto visit = [&](const Points& block) {
    if (pairs == 0) return;
    const Index at_once = round_up(ceil_div(reach.size(), parts), set_.strip);
    const Range all = overlap(cover(reach), block.positions);
    for (Index first = all.begin; first < all.end; first += at_once) {
      if (first > all.begin) device_.wait();
      points_.runtime->ranks->pulse("computing");
      std::vector<Task> part;
      for (Task task : tasks) {
        task.sources = overlap(task.sources, overlap({first, first + at_once}, all));
        if (task.targets.size() > 0 && task.sources.size() > 0) part.push_back(task);
      }
      if (part.empty()) continue;
      rounds.count(part, {sources.begin / kPanel * kPanel, round_up(sources.end, kPanel)});
      points_.kernel->multiply({targets, block, epilogue}, part);
    }
  };
  if (points_.exchange) {
    points_.exchange->tour(sources, visit);
  } else {
    visit(set_.points());
  }
}

}  // namespace pairsum::engine
