#include "solver/process/bounds.hpp"

#include <numeric>
#include <unordered_map>
#include <utility>

#include "engine/schedule/budget.hpp"
#include "engine/schedule/grid.hpp"
#include "solver/process/lanczos.hpp"

namespace pairsum::solver {
namespace {

double variance_after(std::span<const LanczosStep> steps) {
  double variance = 1;
  for (const LanczosStep& step : steps) variance -= step.length * step.square;
  return variance;
}

/// The weights of a target's best estimate change fastest near it.
Index pieces_of(Index place_in_list, Index near) {
  return place_in_list < near / 16 ? 16 : place_in_list < near / 4 ? 4 : 1;
}

}  // namespace

VarianceBounds::VarianceBounds(const Process& process)
    : process_(process),
      system_(process.system),
      device_(system_.device()),
      sites_(process.sites_of(process.points, "points")),
      points_(engine::upload(device_, sites_.points)) {
  const engine::Runtime& runtime = system_.runtime();
  const std::vector<Row> by_row =
      engine::scattered(runtime, sites_.shares, engine::numbers_in(sites_.held), sites_.rows);
  const auto places = engine::looked_up(runtime, sites_.shares, by_row, system_.layout().order);
  positions_ = engine::upload(device_, sites_.at(runtime, places));
}

void VarianceBounds::make_room(Index observations, Index bytes) {
  device_.wait();
  cholesky_.reset();
  low_rank_.reset();
  rank_ = 0;
  bytes += Cholesky::bytes_for(observations);
  engine::require_memory(system_.runtime(), bytes - process_.spare, "the variances");
  cholesky_.emplace(system_.runtime(), system_.dense(), observations);
}

std::vector<double> VarianceBounds::left_after(Targets targets, const Explain& explain) {
  const Index count = std::ssize(targets) / sites_.dim;
  const Buffer points = engine::upload(device_, std::vector(targets.begin(), targets.end()));
  const Buffer explained = engine::zeroed<double>(device_, count);
  explain(data_of<double>(points), count, data_of<double>(explained));
  std::vector<double> variances = engine::download<double>(device_, explained.get(), count);
  for (double& variance : variances) variance = 1 - variance;
  return variances;
}

std::vector<double> VarianceBounds::by_all(Targets targets) {
  if (rank_ != -1) {
    make_room(sites_.size());
    rank_ = -1;
    points_ = engine::upload(device_, sites_.at(system_.runtime(), Range{0, sites_.size()}));
    const bool sound = cholesky_->factor(sites_.kernel, data_of<double>(points_),
                                         single_cells({0, sites_.size()}), system_.ridge());
    if (engine::least_of(system_.runtime(), sound ? 1 : 0, "solving") == 0) {
      process_.ledger.miss(kSingularAdvice);
    }
  }
  return left_after(targets, [&](const double* points, Index count, double* explained) {
    const Context& context = system_.context();
    const Range own = engine::block_share(count, Cholesky::kRows, context.rank(), context.ranks());
    cholesky_->explain(points, own, explained);
    combine_shares(system_.runtime(), explained, count);
  });
}

/// Cells are the largest nodes of the tree within one diagonal, so that they hold more points where
/// the points are dense.
const VarianceBounds::Cells& VarianceBounds::cells_of(Index size) {
  if (cells_.contains(size)) return cells_.at(size);
  const engine::Runtime& runtime = system_.runtime();
  std::vector<std::uint64_t> keys(sites_.diagonals.size());
  std::ranges::transform(sites_.diagonals, keys.begin(), [](double d) { return ~bits_of(d); });
  std::ranges::sort(keys);
  const double widest = from_bits(~nth_key(runtime, keys, (sites_.size() - 1) / size));
  std::vector<Range> places;
  for (Index p = sites_.held.begin; p < sites_.held.end; ++p) {
    if (p % (4 * size) == 0 || sites_.diagonals[p - sites_.held.begin] > widest)
      places.push_back({p, p});
    ++places.back().end;
  }
  std::vector<double> centres(places.size() * sites_.dim);
  for (Index c = 0; c < std::ssize(places); ++c) {
    const std::span<const double> points = sites_.at(places[c]);
    for (Index i = 0; i < std::ssize(points); ++i) {
      centres[c * sites_.dim + i % sites_.dim] += points[i] / static_cast<double>(places[c].size());
    }
  }
  MatrixView view = matrix_view(centres.data(), std::ssize(places), sites_.dim);
  view.local = true;
  Cells cells{engine::in_rank_order(runtime, view.rows), std::move(places),
              Points(system_.context(), view)};
  return cells_.emplace(size, std::move(cells)).first->second;
}

void VarianceBounds::search(Targets targets, const Cells& cells, Index near,
                            const NeighbourOutput& output) {
  nearest(system_.context(),
          matrix_view(targets.data(), std::ssize(targets) / sites_.dim, sites_.dim), cells.centres,
          near, output, system_.search_options());
}

std::vector<double> VarianceBounds::reaches(Targets targets, Index near) {
  const Cells& cells = cells_of(1);
  near = std::min(near, cells.size());
  std::vector<double> reaches(targets.size() / sites_.dim);
  std::vector<double> distances(reaches.size() * near);
  search(targets, cells, near, {.distances = distances.data()});
  for (Index t = 0; t < std::ssize(reaches); ++t) reaches[t] = distances[(t + 1) * near - 1];
  return reaches;
}

/// If it `shares`, the targets with the same nearest cell take the list of the first of them.
std::vector<Index> VarianceBounds::list_cells(Targets targets, const Cells& cells, Index near,
                                              bool shares, std::vector<std::int64_t>& lists) {
  std::vector<Index> numbers(targets.size() / sites_.dim);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (shares) search(targets, cells, 1, {.indices = numbers.data()});
  std::unordered_map<Index, Index> number_of;
  std::vector<double> listed;
  for (Index t = 0; t < std::ssize(numbers); ++t) {
    const auto [found, fresh] = number_of.try_emplace(numbers[t], std::ssize(number_of));
    numbers[t] = found->second;
    if (fresh)
      std::ranges::copy(targets.subspan(t * sites_.dim, sites_.dim), std::back_inserter(listed));
  }
  lists.resize(number_of.size() * near);
  search(listed, cells, near, {.indices = lists.data()});
  return numbers;
}

std::vector<Range> VarianceBounds::renumber(const Cells& cells, std::vector<std::int64_t>& lists) {
  if (!engine::is_spread(cells.shares)) return cells.places;
  std::unordered_map<Index, Index> number_of;
  std::vector<Row> listed;
  for (std::int64_t& cell : lists) {
    const auto [found, fresh] = number_of.try_emplace(cell, std::ssize(listed));
    if (fresh) listed.push_back(static_cast<Row>(cell));
    cell = found->second;
  }
  return engine::looked_up(system_.runtime(), cells.shares, cells.places, listed);
}

void VarianceBounds::observe(std::vector<Group> groups, const double* targets, double* explained) {
  system_.job().poll();
  if (engine::is_spread(sites_.shares)) {
    std::vector<Row> wanted;
    for (Group& group : groups) {
      for (Range& run : group.observed) {
        std::ranges::copy(engine::numbers_in(run), std::back_inserter(wanted));
        run = {std::ssize(wanted) - run.size(), std::ssize(wanted)};
      }
    }
    points_ = engine::upload(device_, sites_.at(system_.runtime(), wanted));
  }
  for (const Group& group : groups) {
    cholesky_->factor(sites_.kernel, data_of<double>(points_), group.observed, system_.ridge());
    cholesky_->explain(targets, group.targets, explained);
  }
}

std::vector<double> VarianceBounds::by_cells(Targets targets, Index near, Index size, bool pools) {
  const Cells& cells = cells_of(size);
  const Index room = most_pooled(near, size);
  make_room(std::min(room, sites_.size()));
  near = std::min(near, cells.size());
  std::vector<std::int64_t> lists;
  const std::vector<Index> numbers = list_cells(targets, cells, near, pools && size > 1, lists);
  const std::vector<Range> places = renumber(cells, lists);
  return left_after(targets, [&](const double* points, Index count, double* explained) {
    const Context& context = system_.context();
    std::vector<Index> last_group(count, -1);  // Of each list.
    std::vector<std::uint8_t> pieces(places.size());
    std::vector<Group> own;
    for (Index group = 0, next = 0; next < count; ++group) {
      const Index first = next;
      std::vector<Index> pooled;
      for (Index used = 0; next < (pools ? count : first + 1); ++next) {
        if (std::exchange(last_group[numbers[next]], group) == group) continue;
        const std::int64_t* list = &lists[numbers[next] * near];
        const auto more_pieces = [&](Index j) {
          const Index wanted = std::min(size > 1 ? pieces_of(j, near) : 1, places[list[j]].size());
          return std::max<Index>(wanted - pieces[list[j]], 0);
        };
        for (Index j = 0; j < near; ++j) used += more_pieces(j);
        if (used > room) break;  // One list alone always fits.
        for (Index j = 0; j < near; ++j) {
          if (pieces[list[j]] == 0) pooled.push_back(list[j]);
          pieces[list[j]] += more_pieces(j);
        }
      }
      std::vector<Range> observed;
      for (const Index cell : pooled) {
        const auto [begin, end] = places[cell];
        const Index length = ceil_div(end - begin, std::exchange(pieces[cell], 0));
        for (Index p = begin; p < end; p += length)
          observed.push_back({p, std::min(p + length, end)});
      }
      if (group % context.ranks() == context.rank())
        own.push_back({{first, next}, std::move(observed)});
      if (next == count || (group + 1) % (8 * context.ranks()) == 0)
        observe(std::exchange(own, {}), points, explained);
    }
    combine_shares(system_.runtime(), explained, count);
  });
}

void VarianceBounds::fill_entries(const double* targets, Index count, const Vectors& entries) {
  if (count < entries.columns())
    device_.zero(entries.data(), entries.columns() * entries.stride() * 8);
  engine::run(
      device_,
      FillEntries{sites_.kernel, data_of<double>(positions_), system_.held().size(), targets,
                  std::min(count, entries.columns()), entries.data(), entries.stride()});
}

/// The covariance of the observations is Qᵀ·A·Q, which takes a product for each column of Q.
void VarianceBounds::observe_low_rank(Index rank) {
  make_room(rank, low_rank_bytes(system_, rank) + 8 * rank * rank);
  low_rank_ = low_rank_inverse(system_, rank_ = rank, true);
  rank = low_rank_->size();
  const Buffer covariance = system_.reals(rank * rank);
  Vectors basis = system_.vectors();
  Vectors product = system_.vectors();
  for (Index first = 0; first < rank; first += basis.columns()) {
    low_rank_->copy_columns(first, basis);
    system_.apply(basis, product);
    device_.copy(data_of<double>(covariance) + first * rank, low_rank_->project(product).data,
                 std::min(basis.columns(), rank - first) * rank * 8);
  }
  cholesky_->factor(rank, 0, [&](const Matrix& matrix) {
    device_.copy(matrix.data, covariance.get(), rank * rank * 8);
  });
}

std::vector<double> VarianceBounds::by_low_rank(Targets targets, Index rank) {
  if (rank != rank_) observe_low_rank(rank);
  const Vectors entries = system_.vectors();
  return left_after(targets, [&](const double* points, Index count, double* explained) {
    cholesky_->explain(count, explained, [&](const Matrix& rows) {
      for (Index first = 0; first < count; first += entries.columns()) {
        system_.job().poll();
        fill_entries(points + first * sites_.dim, count - first, entries);
        engine::run(device_, CopyMatrix{low_rank_->project(entries).data, rows.columns, 1,
                                        std::min(entries.columns(), count - first), rows.columns,
                                        rows.data + first, rows.stride});
      }
    });
  });
}

std::vector<double> VarianceBounds::by_solves(Targets targets, double share) {
  const Index count = std::ssize(targets) / sites_.dim;
  const Buffer points = engine::upload(device_, std::vector(targets.begin(), targets.end()));
  const Vectors entries = system_.vectors();
  fill_entries(data_of<double>(points), count, entries);
  const auto estimates = run_lanczos(process_, entries, variance_after, 1e-14, share);
  std::vector<double> variances(count);
  for (Index t = 0; t < count; ++t) variances[t] = estimates[t].value;
  return variances;
}

}  // namespace pairsum::solver
