#include "solver/neighbour_rows.hpp"

#include <algorithm>

#include "core/remedy.hpp"
#include "pairsum/error.hpp"
#include "pairsum/neighbours.hpp"
#include "solver/neighbour_rows_steps.hpp"

namespace pairsum::solver {
namespace {

/// Each search prepares its points anew, so there are few.
Index most_targets(Index points) { return std::max(Index{1} << 18, points / 16); }

/// The rows that are factored at once.
Index rows_at_once(const System& system, Index neighbours) {
  const Index values = Index{1} << (system.device().is_host() ? 19 : 23);
  const Index width = neighbours + 1;
  return std::clamp<Index>(values / (width * (width + system.dim())), 1,
                           ceil_div(system.size(), 64) + 32);
}

/// A search knows no order, so a batch of turns looks among all points up to its own end. At least
/// two in three of those are earlier, and it asks for as many more as that wastes.
void find_pattern(System& system, Index neighbours, Range turns, const std::vector<Row>& positions,
                  Row* pattern) {
  Device& device = system.device();
  const Shuffle shuffle(system.size());
  std::vector<Index> starts{turns.begin};
  for (Index begin = 0; (begin = starts.back()) < turns.end;) {
    const Index length = begin == 0 ? 2 * neighbours : std::min(begin / 2, most_targets(turns.end));
    starts.push_back(std::min(begin + length, turns.end));
  }
  std::vector<std::vector<Row>> batches(starts.size() - 1);  // As places among the positions.
  for (Row i = 0; i < std::ssize(positions); ++i)
    batches[last_up_to(starts.data(), std::ssize(batches), shuffle.turn_of(positions[i]))]
        .push_back(i);

  // The ranks share the earlier points by their turns.
  const Range own = engine::overlap(system.held(), {0, turns.end});
  const Buffer earlier = system.own_points_at(shuffled_positions(system, own));
  const Memory memory = device.is_host() ? Memory::host : Memory::device;
  const auto view_of = [&](const Buffer& points, Index count) {
    MatrixView view = matrix_view(data_of<double>(points), count, system.dim());
    view.memory = memory;
    view.local = true;
    return view;
  };
  for (std::size_t b = 0; b < batches.size(); ++b) {
    const Range batch{starts[b], starts[b + 1]};
    const Index k = batch.begin == 0
                        ? batch.end
                        : std::min(batch.end, neighbours * batch.end / batch.begin + 1);
    const Index count = std::ssize(batches[b]);
    std::vector<Row> chosen(count);
    std::ranges::transform(batches[b], chosen.begin(), [&](Row i) { return positions[i]; });
    const Buffer listed = engine::upload(device, chosen);
    const Buffer targets = system.own_points_at(data_of<Row>(listed), count);
    const Buffer found = system.reals(count * k);
    nearest(system.context(), view_of(targets, count),
            view_of(earlier, engine::overlap(own, {0, batch.end}).size()), k,
            {.indices = data_of<std::int64_t>(found), .memory = memory}, system.search_options());
    const Buffer places = engine::upload(device, batches[b]);
    engine::run(device, KeepEarlier{shuffle, data_of<std::int64_t>(found), k, data_of<Row>(listed),
                                    data_of<Row>(places), count, neighbours + 1, pattern});
    device.wait();
  }
}

}  // namespace

std::vector<Row> shuffled_positions(const System& system, Range turns) {
  const Shuffle shuffle(system.size());
  std::vector<Row> positions = engine::numbers_in(turns);
  for (Row& turn : positions) turn = shuffle.position_at(turn);
  return positions;
}

Index neighbour_scratch_bytes(const System& system, Index neighbours) {
  const Index width = neighbours + 1;
  const engine::PointSet& points = system.engine().prepared().sources();
  const Index targets = std::min(points.most_places() / 3, most_targets(system.size()));
  const Index searching =
      24 * width * targets + 8 * system.dim() * (2 * points.most_places() + system.most_rows());
  return std::max(searching,
                  8 * rows_at_once(system, neighbours) * width * (width + 2 * system.dim()));
}

NeighbourRows neighbour_rows(System& system, Index neighbours, Range turns,
                             const std::vector<Row>& positions) {
  Device& device = system.device();
  Dense& dense = system.dense();
  const Index width = neighbours + 1;
  const Index rows = std::ssize(positions);
  NeighbourRows result{system.reals(ceil_div(rows * width, 2)), system.reals(rows * width)};
  find_pattern(system, neighbours, turns, positions, data_of<Row>(result.pattern));

  const Index at_once = rows_at_once(system, neighbours);
  const Buffer scratch = system.reals(std::min(at_once, rows) * width * width);
  auto* const matrices = data_of<double>(scratch);
  // Rounding must not make a local matrix indefinite.
  const double ridge = std::max(system.ridge(), 2e-14 * static_cast<double>(width));
  bool definite = true;
  // The bits may depend on which rows are factored together, so no batch leaves its block.
  const Index most = engine::greatest_of(system.runtime(), rows, "preconditioning");
  for (Range batch; batch.end < most;) {
    batch = {batch.end,
             std::min(batch.end + at_once, round_up(batch.end + 1, system.layout().block))};
    const Range own = engine::overlap(batch, {0, rows});
    const Row* const pattern = data_of<Row>(result.pattern) + own.begin * width;
    const Buffer points = system.own_points_at(pattern, own.size() * width);
    if (own.size() == 0 || !definite) continue;
    engine::run(device, FillLocalMatrices{system.entries(), ridge, data_of<double>(points), pattern,
                                          own.size(), width, matrices});
    definite = dense.factor(matrices, width, own.size());
    engine::run(device, InvertLastRows{matrices, own.size(), width,
                                       data_of<double>(result.values) + own.begin * width});
    system.runtime().ranks->pulse("preconditioning");
  }
  device.wait();
  system.runtime().ranks->agree("preconditioning", [&] {
    if (!definite)
      throw Error("the sparse preconditioner broke down; raise " + option_text("ridge"));
  });
  return result;
}

}  // namespace pairsum::solver
