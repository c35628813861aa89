// What the choice of a kernel needs to know of a GPU.
#pragma once

#include <string>

namespace pairsum::cuda {

/// The ways in which tensor cores could break the error bounds.
enum TensorFault : unsigned {
  kInexactSums = 1,        ///< Sums of whole numbers below 2²⁴ are not exact.
  kCoarseSums = 2,         ///< A sum with a fraction loses more than a unit in the 24th place.
  kFlushedSubnormals = 4,  ///< Subnormal float16 operands count as 0.
  kInexactFloat64 = 8      ///< Float64 keeps fewer than 53 bits.
};

struct Card {
  int compute_capability = 0;
  int f64_ratio = 2;           ///< Its rate in float32 over that in float64.
  unsigned tensor_faults = 0;  ///< As the probe found them.

  [[nodiscard]] bool has_mma() const { return compute_capability >= 80; }
  /// Cards for graphics have 32 or 64, and those for computing 2.
  [[nodiscard]] bool weak_f64() const { return f64_ratio >= 8; }
};

/// What is wrong, in words.
std::string describe_faults(unsigned tensor_faults);

}  // namespace pairsum::cuda
