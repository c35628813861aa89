// A result of which each rank has a run of rows. The ranks write a .npy file together, and rank 0
// writes any other a piece at a time.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "cli/files.hpp"
#include "engine/runtime/local.hpp"
#include "io/write.hpp"

namespace pairsum::cli {

/// Every call is collective.
class SpreadRows {
 public:
  SpreadRows(Session& session, Range own)
      : session_(session), own_(own), shares_(engine::shares_of(session.runtime(), own)) {}
  /// For results by point: the rows that each rank gave.
  SpreadRows(Session& session, const MatrixView& points)
      : SpreadRows(session,
                   engine::holders_of(session.runtime(), points)[session.context().rank()]) {}

  [[nodiscard]] Range own() const { return own_; }
  [[nodiscard]] Index all() const { return std::ranges::max(shares_, {}, &Range::end).end; }
  /// The rows of all ranks that share this one's host, and so its memory.
  [[nodiscard]] Index on_this_host() const {
    const std::vector<engine::Member>& members = session_.runtime().members;
    const std::string& host = members[session_.context().rank()].host;
    Index rows = 0;
    for (std::size_t rank = 0; rank < shares_.size(); ++rank) {
      if (members[rank].host == host) rows += shares_[rank].size();
    }
    return rows;
  }
  [[nodiscard]] bool is_spread() const { return shares_[0].size() < all(); }

  /// Stages an output in any format, if it is `wanted`. On rank 0, the `file` is that output, and
  /// the `model` has all but its values and rows. One column may have `labels` beside it.
  template <class T>
  void stage(bool wanted, io::ResultFile* file, std::span<const T> values, io::Result model,
             const Files::Labeling* labels = nullptr) const {
    if (!wanted) return;
    const Index width =
        engine::greatest_of(session_.runtime(), session_.is_root() ? model.columns : 0, kWriting);
    values = values.first(own_.size() * width);
    if (write_together(file != nullptr && model.kept_rows.empty() ? file->array() : nullptr, values,
                       width, model.one_dimensional && width == 1))
      return;
    const std::span kept = model.kept_rows;
    const Index file_rows = model.file_rows;
    model.integers = std::is_integral_v<T>;
    const auto stage_part = [&](Range rows, std::span<const T> part) {
      std::vector<double> converted;
      if constexpr (std::is_integral_v<T>) {
        model.values = (converted = {part.begin(), part.end()}).data();
      } else {
        model.values = part.data();
      }
      // Dropped rows go with the part that they follow.
      const auto in_file = [&](Index row) {
        return kept.empty() || row == 0 ? row : row < all() ? kept[row] : file_rows;
      };
      model.rows = rows.size();
      model.kept_rows = kept.empty() ? kept : kept.subspan(rows.begin, rows.size());
      model.file_rows = in_file(rows.end) - in_file(rows.begin);
      model.rows_before = model.first_name = in_file(rows.begin);
      model.rows_after = in_file(all()) - in_file(rows.end);
      file->stage(model);
    };
    if (labels == nullptr) return stream(width, stage_part, values);
    io::Labels shown{.codes = {}, .names = labels->names, .source = {}};
    model.labels = &shown;
    const auto stage_labelled = [&](Range rows, const auto& part, const auto& codes) {
      shown.codes.assign(codes.begin(), codes.end());
      stage_part(rows, part);
    };
    stream(1, stage_labelled, values, labels->codes);
  }

  /// Stages an array with `width` columns, or on rank 0's word a `flat` one. It returns false and
  /// writes nothing unless the rows are spread, rank 0 has the `file`, and all ranks can reach
  /// that.
  template <class Array, class T = typename Array::value_type>
  bool write_together(AtomicFile* file, const Array& values, Index width, bool flat = false) const {
    if (!is_spread()) return false;
    const Stopwatch watch;
    std::string name;
    session_.on_root(kWriting, [&] { name = file != nullptr ? file->share() : ""; });
    const auto part =
        engine::open_together(session_.runtime(), name, name.empty() ? "" : file->path());
    if (!part) return false;
    const std::vector<Index> shape = flat ? std::vector{all()} : std::vector{all(), width};
    const std::string header = io::npy_header(std::is_integral_v<T> ? "<i8" : "<f8", shape);
    session_.on_each(kWriting, [&] {
      if (session_.is_root()) file->write(header);
      part->write({reinterpret_cast<const char*>(values.data()), sizeof(T) * values.size()},
                  header.size() + own_.begin * width * sizeof(T));
      part->finish();
    });
    session_.on_root(kWriting, [&] { file->prepare(); });
    session_.add_writing(watch.seconds());
    return true;
  }

  /// Calls `write(rows, arrays...)` on rank 0 with each piece of these arrays, in order. They have
  /// `width` words in a row.
  template <class Write, class... Arrays>
  void stream(Index width, const Write& write, const Arrays&... arrays) const {
    const Stopwatch watch;
    const Index at_once = is_spread() ? ceil_div(kPieceBytes, 8 * width) : all();
    for (Index first = 0; first < all(); first += at_once) {
      const Range rows{first, std::min(first + at_once, all())};
      const auto take = [&](const auto&... pieces) {
        session_.on_root(kWriting, [&] { write(rows, pieces...); });
      };
      if (is_spread()) {
        std::apply(take, std::tuple{on_root(arrays, rows, width)...});
      } else {
        take(arrays...);
      }
    }
    session_.add_writing(watch.seconds());
  }

  /// Some rows of an array, for rank 0.
  template <class Array, class T = typename Array::value_type>
  [[nodiscard]] std::vector<T> on_root(const Array& values, Range rows, Index width) const {
    const Range wanted = session_.is_root() ? rows : Range{};
    std::vector<T> piece(wanted.size() * width);
    engine::enter(session_.runtime(), [&] {
      engine::Dealing{session_.runtime(), shares_, wanted, kPieceBytes}.run(
          Lines::of(values.data(), width).hosted(), Lines::of(piece.data(), width).hosted(), width,
          kWriting);
    });
    return piece;
  }

 private:
  static constexpr std::string_view kWriting = "writing the result";
  static constexpr Index kPieceBytes = engine::kHostPieceBytes;

  Session& session_;
  Range own_;
  engine::Shares shares_;
};

}  // namespace pairsum::cli
