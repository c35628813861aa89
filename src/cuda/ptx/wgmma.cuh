// Hopper's warpgroup matrix products, 64 rows at a time. With g = lane / 4 and t = lane % 4, warp
// w of the four holds c[4·n + 2·h + e] = C[16·w + 8·h + g][8·n + 2·t + e].
#pragma once

#include <cstdint>

#include "cuda/ptx/bulk_copy.cuh"

namespace pairsum::cuda::ptx {

/// Describes an operand in shared memory that is laid out as [slab][`Rows`][16 bytes]. One
/// instruction reads two slabs, 8 rows at a time; those groups start `rows_apart` rows apart.
template <int Rows = 128>
struct Operand {
  __device__ __forceinline__ explicit Operand(const void* first_row, int rows_apart = 8)
      : low(shared_address(first_row) / 16 + (Rows << 16)), high(rows_apart) {}

  [[nodiscard]] __device__ __forceinline__ std::uint64_t step(int index, int row = 0) const {
    return std::uint64_t{high} << 32 | low + index * 2 * Rows + row;
  }

  std::uint32_t low;
  std::uint32_t high;
};

// clang-format off
#define PAIRSUM_C8(as, i) as(c[i]), as(c[i + 1]), as(c[i + 2]), as(c[i + 3]), \
                          as(c[i + 4]), as(c[i + 5]), as(c[i + 6]), as(c[i + 7])
#define PAIRSUM_C32(as) PAIRSUM_C8(as, 0), PAIRSUM_C8(as, 8), PAIRSUM_C8(as, 16), PAIRSUM_C8(as, 24)
#define PAIRSUM_C64(as) PAIRSUM_C32(as), PAIRSUM_C8(as, 32), PAIRSUM_C8(as, 40), PAIRSUM_C8(as, 48), PAIRSUM_C8(as, 56)
#define PAIRSUM_LIST32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
                       "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define PAIRSUM_LIST64 PAIRSUM_LIST32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
                                      "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define PAIRSUM_ISSUE(size, as, add, shape, operands, scales, ...)                                \
  asm volatile("{.reg .pred add; setp.ne.b32 add, " add ", 0;\n wgmma.mma_async.sync.aligned."    \
               shape " {" PAIRSUM_LIST##size "}, " operands ", add, " scales ";}"                 \
               : PAIRSUM_C##size(as) : __VA_ARGS__)
// `add` is known after unrolling. Without it c is only written, so it is not kept alive before.
#define PAIRSUM_WGMMA(size, ...)                                                                  \
  if (add) { PAIRSUM_ISSUE(size, "+f", "1", __VA_ARGS__); } else { PAIRSUM_ISSUE(size, "=f", "0", __VA_ARGS__); }

/// 16 float16 features, with A in registers: a[2·slab + h] is a pair of features of row g + 8·h.
__device__ __forceinline__ void wgmma_f16(float (&c)[64], const std::uint32_t (&a)[4], std::uint64_t b, bool add) {
  PAIRSUM_WGMMA(64, "m64n128k16.f32.f16.f16", "{%64,%65,%66,%67}, %68", "1, 1, 0",
                "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
}

/// The same for 64 columns.
__device__ __forceinline__ void wgmma_f16(float (&c)[32], const std::uint32_t (&a)[4], std::uint64_t b, bool add) {
  PAIRSUM_WGMMA(32, "m64n64k16.f32.f16.f16", "{%32,%33,%34,%35}, %36", "1, 1, 0",
                "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
}

/// For 128 columns, with A in shared memory.
__device__ __forceinline__ void wgmma_f16(float (&c)[64], std::uint64_t a, std::uint64_t b, bool add) {
  PAIRSUM_WGMMA(64, "m64n128k16.f32.f16.f16", "%64, %65", "1, 1, 0, 0", "l"(a), "l"(b))
}

/// The same for 64 columns, into the first or the second half of `both`, and with -A if `Negate`.
template <bool Negate>
__device__ __forceinline__ void wgmma_f16_half(float (&both)[64], int half, std::uint64_t a, std::uint64_t b, bool add) {
  float* c = both + 32 * half;
  PAIRSUM_WGMMA(32, "m64n64k16.f32.f16.f16", "%32, %33", "%34, 1, 0, 0", "l"(a), "l"(b), "n"(Negate ? -1 : 1))
}

/// 8 TF32 features, with A in registers: a[2·slab + h] is feature t of row g + 8·h.
__device__ __forceinline__ void wgmma_tf32(float (&c)[64], const std::uint32_t (&a)[4], std::uint64_t b, bool add) {
  PAIRSUM_WGMMA(64, "m64n128k8.f32.tf32.tf32", "{%64,%65,%66,%67}, %68", "1, 1",
                "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
}

/// The same for 64 columns.
__device__ __forceinline__ void wgmma_tf32(float (&c)[32], const std::uint32_t (&a)[4], std::uint64_t b, bool add) {
  PAIRSUM_WGMMA(32, "m64n64k8.f32.tf32.tf32", "{%32,%33,%34,%35}, %36", "1, 1",
                "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
}

__device__ __forceinline__ void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Waits for the products issued since `wgmma_begin`.
__device__ __forceinline__ void wgmma_finish(float (&c)[64]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : PAIRSUM_C64("+f") :: "memory");
}

__device__ __forceinline__ void wgmma_finish(float (&c)[32]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : PAIRSUM_C32("+f") :: "memory");
}

#undef PAIRSUM_WGMMA
#undef PAIRSUM_ISSUE
#undef PAIRSUM_LIST64
#undef PAIRSUM_LIST32
#undef PAIRSUM_C64
#undef PAIRSUM_C32
#undef PAIRSUM_C8
// clang-format on

/// A warpgroup gives up registers, or takes those that another has given up.
template <int Registers>
__device__ __forceinline__ void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
__device__ __forceinline__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

}  // namespace pairsum::cuda::ptx
