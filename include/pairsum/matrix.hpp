#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>

namespace pairsum {

enum class ElementType { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

/// Where an array lives: in host memory, or on the context's GPU.
enum class Memory { host, device };

/// A matrix that the caller owns, with one point (or one row of alpha) per row.
struct MatrixView {
  /// Stands for the stride of a dense row-major array.
  static constexpr std::int64_t kDense = std::numeric_limits<std::int64_t>::min();

  const void* data = nullptr;
  ElementType type = ElementType::f64;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = kDense;     ///< In bytes. Any sign and alignment.
  std::int64_t column_stride = kDense;  ///< In bytes.
  Memory memory = Memory::host;
  bool byte_swapped = false;    ///< The elements are in the other byte order.
  std::string name{};           ///< What messages call it, such as a file's name.
  std::weak_ptr<void> store{};  ///< `Points` sets it, so that calls find what is prepared.
  /// Each rank gives only its own rows, perhaps none, and they are numbered in rank order. With
  /// such points, alpha has those rows too, unless rank 0 alone gives it. With such targets so has
  /// each result, unless that is local itself.
  bool local = false;
};

/// A view of a dense row-major array.
inline MatrixView matrix_view(const double* data, std::int64_t rows, std::int64_t columns = 1) {
  return {data, ElementType::f64, rows, columns, columns * 8, 8};
}

inline MatrixView matrix_view(const float* data, std::int64_t rows, std::int64_t columns = 1) {
  return {data, ElementType::f32, rows, columns, columns * 4, 4};
}

inline constexpr std::int64_t kUnknownSize = std::numeric_limits<std::int64_t>::max();

/// Room for a result: dense, row-major float64. A rank that does not want it leaves `data` null.
struct Output {
  double* data = nullptr;
  Memory memory = Memory::host;
  std::int64_t size = kUnknownSize;  ///< In elements. Too little room is then refused.
  /// Each rank gets only as many rows as fit its `size`, in rank order.
  bool local = false;
};

inline Output output_to(std::span<double> room) {
  return {room.data(), Memory::host, std::ssize(room)};
}

}  // namespace pairsum
