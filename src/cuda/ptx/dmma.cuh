// Hopper's FP64 tensor cores. With g = lane / 4 and t = lane % 4, a lane holds rows g and g + 8 of
// A at feature t, column g of B at feature t, and c[2·h + e] = C[g + 8·h][2·t + e].
#pragma once

namespace pairsum::cuda::ptx {

__device__ __forceinline__ void dmma_k4(double* c, double a0, double a1, double b) {
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a0), "d"(a1), "d"(b));
}

/// Two steps at once: (a0, a1, b0) and (a2, a3, b1).
__device__ __forceinline__ void dmma_k8(double* c, double a0, double a1, double a2, double a3,
                                        double b0, double b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
      "{%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a0), "d"(a1), "d"(a2), "d"(a3), "d"(b0), "d"(b1));
}

}  // namespace pairsum::cuda::ptx
