#include "analysis/labels/label_moments.hpp"

#include "core/trace.hpp"

namespace pairsum::analysis {
namespace {

constexpr std::string_view kMeasuring = "measuring the groups";

/// A piece has this many points for each element of z, so that its sums are small beside them.
constexpr Index kPointsPerElement = 32;

}  // namespace

LabelMoments::LabelMoments(const PreparedPoints& points, const std::vector<Index>& starts,
                           bool with_products) {
  const TraceRange trace("pairsum: moments");
  const Runtime& runtime = *points.runtime;
  Device& device = *runtime.device;
  const PointSet& set = points.sources();
  starts_ = upload(device, starts);
  frames_ = {.exact = set.reals(),
             .first_held = set.held.begin,
             .dim = set.dim,
             .labels = std::ssize(starts) - 1,
             .starts = data_of<Index>(starts_)};

  std::vector<LabelPiece> pieces;
  std::vector<Index> first_pieces{0};
  for (Index label = 0; label < frames_.labels; ++label) {
    const Index end = starts[label + 1];
    for (Index p = starts[label]; p < end; p = pieces.back().positions.end) {
      const Index last =
          std::min({end, p + kPointsPerElement * frames_.side(), round_up(p + 1, set.block)});
      pieces.push_back({{p, last}, label});
    }
    first_pieces.push_back(std::ssize(pieces));
  }
  const Range share =
      block_share(set.count, set.block, runtime.ranks->rank(), runtime.ranks->size());
  const auto piece_at = [&](Index position) {
    const auto begin_of = [](const LabelPiece& piece) { return piece.positions.begin; };
    return std::ranges::lower_bound(pieces, position, {}, begin_of) - pieces.begin();
  };

  const Index centre_values = set.dim * frames_.pitch();
  const Index matrix = with_products ? frames_.side() * frames_.side() : 0;
  bytes_ = 8 * (2 * centre_values + frames_.labels * (1 + matrix));
  const Index scratch_bytes =
      8 * (set.held.size() + std::ssize(pieces) * std::max(set.dim, matrix));
  points.require(bytes_ + scratch_bytes, "the groups' moments");
  values_ = allocate_together(runtime, bytes_, "the groups' moments");
  device.zero(values_.get(), bytes_);
  frames_.coarse = data_of<double>(values_);
  frames_.fine = frames_.coarse + centre_values;
  frames_.spreads = frames_.fine + centre_values;
  if (with_products) frames_.products = frames_.spreads + frames_.labels;

  const Buffer scratch = allocate_together(runtime, scratch_bytes, "the groups' moments");
  const Buffer listed = upload(device, pieces);
  const Buffer firsts = upload(device, first_pieces);
  const OwnPieces own{frames_,
                      data_of<LabelPiece>(listed),
                      {piece_at(share.begin), piece_at(share.end)},
                      data_of<double>(scratch),
                      data_of<double>(scratch) + set.held.size()};
  const auto average = [&](const auto& step, Index columns, double* means, bool by_label) {
    const Index words = std::ssize(pieces) * columns;
    device.zero(own.parts, words * 8);
    run(device, step);
    runtime.collectives->allreduce(reinterpret_cast<std::int64_t*>(own.parts), words, kMeasuring);
    run(device, JoinPieces{frames_, data_of<Index>(firsts), own.parts, columns, means,
                           by_label ? columns : 1, by_label ? 1 : frames_.pitch()});
    runtime.ranks->pulse(kMeasuring);
  };
  average(SumPieces{own, {0, set.dim}}, set.dim, frames_.coarse, false);
  average(SumPieces{own, {0, set.dim}}, set.dim, frames_.fine, false);
  least_ = zeroed<std::uint64_t>(device, frames_.labels);
  run(device, FindOwnSquares{own, share, data_of<std::uint64_t>(least_)});
  average(SumPieces{own, {set.dim, set.dim + 1}}, 1, frames_.spreads, true);
  if (with_products) average(SumPieceProducts{own}, matrix, frames_.products, true);

  auto least = download<std::int64_t>(device, least_.get(), frames_.labels);
  runtime.ranks->allreduce(least.data(), frames_.labels, comm::Reduce::max, kMeasuring);
  upload(device, least_.get(), least);
}

}  // namespace pairsum::analysis
