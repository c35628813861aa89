// Values for each position of a set of points, and their way from and to the input's order.
#pragma once

#include "engine/points/point_set.hpp"

namespace pairsum::engine {

/// A caller's room for some rows of a result, from the first of them on.
struct Destination {
  double* data = nullptr;
  Memory memory = Memory::host;
  Range rows{};  ///< None, if this rank does not want them.
  Index row_stride = 1;
};

/// Collective. The rows of a result that this rank would get in room for `size` elements. It
/// refuses room that is known to be too small. The room `exists` unless the rank wants nothing.
Range rows_in(const Runtime& runtime, const PointSet& targets, bool exists, Index size, bool local,
              Index columns, const std::string& role);

/// Collective. Deals the first columns of the caller's matrix to the ranks whose positions have the
/// numbers of its rows, as row-major float64 on the device.
Buffer deal_rows(const Runtime& runtime, const PointSet& set, const MatrixView& matrix,
                 Index columns);

/// As [column][place] on the device, for the positions that this rank holds. It is bound to the
/// order that the points had when it was filled. With a sharded set, every call that moves values
/// is collective.
class Rows {
 public:
  /// Collective. Zeros.
  Rows(const Runtime& runtime, const PointSet& set, Index columns);
  /// In the caller's memory, with columns that lie `stride` apart.
  Rows(const Runtime& runtime, const PointSet& set, Index columns, double* data, Index stride)
      : runtime_(runtime), set_(set), columns_(columns), data_(data), stride_(stride) {}

  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] double* data(Index column = 0) const { return data_ + column * stride_; }
  /// Some of the columns, in the same memory.
  [[nodiscard]] Rows part(Range columns) const {
    return {runtime_, set_, columns.size(), data(columns.begin), stride_};
  }
  /// As a matrix with a row for each place.
  [[nodiscard]] MatrixView view() const;

  /// Collective. Takes the first columns of the caller's matrix, which has the input's order.
  void assign(const MatrixView& matrix);
  /// The same for each rank's own rows, row-major.
  void assign(const std::vector<double>& own);
  /// Writes the values in the input's order. That may only be queued, if the set is not sharded and
  /// the device can reach the destination.
  void write(const Destination& to) const;
  /// Some or all of the input's rows, row-major.
  [[nodiscard]] std::vector<double> fetch(Range rows) const;
  [[nodiscard]] std::vector<double> fetch() const { return fetch({0, set_.count}); }

 private:
  const Runtime& runtime_;
  const PointSet& set_;
  Index columns_;
  Buffer memory_{};
  double* data_;
  Index stride_;
};

}  // namespace pairsum::engine
