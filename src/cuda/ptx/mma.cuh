// The matrix instructions and asynchronous copies of every GPU from Ampere on. With g = lane / 4
// and t = lane % 4, a lane holds c[2·h + e] = C[g + 8·h][2·t + e].
#pragma once

#include <cstdint>

#include "cuda/ptx/scalar.cuh"

// A build for all architectures compiles these for Turing too, where they are never chosen.
#if __CUDA_ARCH__ >= 800
#define PAIRSUM_FROM_AMPERE(...) asm volatile(__VA_ARGS__)
#else
#define PAIRSUM_FROM_AMPERE(...) __trap()
#endif

namespace pairsum::cuda::ptx {

/// 16 float16 features. a[2·slab + h] is a pair of features of row g + 8·h, and b[slab] of column
/// g.
__device__ __forceinline__ void mma_f16(float* c, const std::uint32_t* a, const std::uint32_t* b) {
  PAIRSUM_FROM_AMPERE(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// 8 TF32 features. a[2·slab + h] is feature t of row g + 8·h, and b[slab] of column g.
__device__ __forceinline__ void mma_tf32(float* c, const std::uint32_t* a, const std::uint32_t* b) {
  PAIRSUM_FROM_AMPERE(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// 4 float64 features of 8 rows. a is feature t of row g, and b of column g.
__device__ __forceinline__ void mma_f64(double* c, double a, double b) {
  PAIRSUM_FROM_AMPERE("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
                      : "+d"(c[0]), "+d"(c[1])
                      : "d"(a), "d"(b));
}

/// Four matrices of 8 rows of 16 bytes from shared memory. Lanes 8·k to 8·k + 7 name the rows of
/// matrix k, and words[k] becomes word t of its row g.
__device__ __forceinline__ void load_matrices(std::uint32_t* words, const void* row) {
  PAIRSUM_FROM_AMPERE("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                      : "r"(shared_address(row))
                      : "memory");
}

/// The same with each matrix of float16 transposed: words[k] becomes column g of its rows 2·t and
/// 2·t + 1.
__device__ __forceinline__ void load_transposed(std::uint32_t* words, const void* row) {
  PAIRSUM_FROM_AMPERE("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                      : "r"(shared_address(row))
                      : "memory");
}

/// Transposes 8 × 8 float16 values, of which a lane has columns 2·t and 2·t + 1 of row g.
__device__ __forceinline__ std::uint32_t transposed(std::uint32_t word) {
  PAIRSUM_FROM_AMPERE("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
  return word;
}

/// Starts a copy of 16 bytes.
__device__ __forceinline__ void copy_async(void* shared, const void* global) {
  PAIRSUM_FROM_AMPERE("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
                      "l"(global)
                      : "memory");
}

/// Closes a group of this thread's copies.
__device__ __forceinline__ void commit_copies() {
  PAIRSUM_FROM_AMPERE("cp.async.commit_group;" ::: "memory");
}

/// Waits for all of this thread's groups but the latest `Pending`.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
  PAIRSUM_FROM_AMPERE("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace pairsum::cuda::ptx

#undef PAIRSUM_FROM_AMPERE
