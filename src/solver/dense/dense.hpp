// The dense algebra that the preconditioners need, from the back end's own BLAS and LAPACK.
#pragma once

#include <memory>

#include "core/device.hpp"

namespace pairsum::solver {

/// Column-major float64 in the device's memory.
struct Matrix {
  double* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = rows;

  [[nodiscard]] Matrix with_rows(Range range) const {
    return {data + range.begin, range.size(), columns, stride};
  }
  [[nodiscard]] Matrix with_columns(Range range) const {
    return {data + range.begin * stride, rows, range.size(), stride};
  }
};

enum class Use { plain, transposed };

/// A size as BLAS and LAPACK take it.
inline int size_of(Index size) { return static_cast<int>(size); }

/// Calls are queued with the device's other work. The bits of a result depend on the shapes and the
/// values alone, given arrays that are aligned alike. No matrix is empty.
class Dense {
 public:
  virtual ~Dense() = default;

  /// c = factor·a·b + keep·c
  virtual void multiply(double factor, const Matrix& a, Use use_a, const Matrix& b, Use use_b,
                        double keep, const Matrix& c) = 0;
  /// Writes the lower triangle of aᵀ·a to c, and leaves the rest.
  virtual void gram(const Matrix& a, const Matrix& c) = 0;
  /// b = b·L⁻ᵀ
  virtual void divide(const Matrix& b, const Matrix& lower) = 0;
  /// Replaces the lower triangles of `count` matrices, which follow each other with no gaps, by
  /// their Cholesky factors. It returns false if one is not positive definite.
  [[nodiscard]] virtual bool factor(double* matrices, Index size, Index count) = 0;
};

/// Each throws `Error` if it cannot load its libraries.
std::unique_ptr<Dense> cpu_dense(int threads);
std::unique_ptr<Dense> gpu_dense(Device& device);

}  // namespace pairsum::solver
