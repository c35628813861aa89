// Sums of thousands of terms, whose roundings could all go the same way.
#pragma once

#include <cuda_runtime.h>

namespace pairsum::cuda {

/// Holds what running sums have set aside, so that they can start again from 0. It lives in local
/// memory, since it is rarely touched and the registers are taken.
template <class T, int Count>
class SetAside {
 public:
  __device__ __forceinline__ void take(T (&sums)[Count], bool first) {
    if (!first) give_back(sums);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      earlier_[i] = sums[i];
      sums[i] = 0;
    }
  }

  __device__ __forceinline__ void give_back(T (&sums)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] += earlier_[i];
  }

 private:
  volatile T earlier_[Count];
};

/// A sum of squares that is good to about two roundings, by Kahan's compensation.
class Norm {
 public:
  __device__ __forceinline__ void add(double x) {
    const double term = fma(x, x, -excess_);
    const double sum = sum_ + term;
    excess_ = (sum - sum_) - term;
    sum_ = sum;
  }
  [[nodiscard]] __device__ __forceinline__ double value() const { return sum_; }

 private:
  double sum_ = 0;
  double excess_ = 0;
};

}  // namespace pairsum::cuda
