// Highway compiles this file once for each instruction set, and one is picked at run time.
#include "cpu/simd.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <type_traits>

// The other targets would add compile time and no speed, or have vectors of unknown length.
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_AVX2 | HWY_AVX3 | HWY_NEON))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pairsum::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Each part builds on those before it.
// clang-format off
#include "core/apply_formula.hpp"
#include "core/shifted_terms.hpp"
#include "cpu/simd/vectors.hpp"
#include "cpu/simd/distances.hpp"
#include "cpu/simd/weighting.hpp"
#include "cpu/simd/tile_epilogues.hpp"
#include "cpu/simd/block.hpp"
// clang-format on

InstructionSet describe() {
  return {hwy::TargetName(HWY_TARGET),
          {pack_panel<float>, multiply_block<float>},
          {pack_panel<double>, multiply_block<double>}};
}

}  // namespace pairsum::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pairsum::cpu {

// The compiler's own test of the processor spares Highway's library, which would tie the wheel to a
// recent C++ runtime.
std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets;
#if HWY_TARGETS & HWY_AVX3
  if (__builtin_cpu_supports("x86-64-v4") != 0) sets.push_back(N_AVX3::describe());
#endif
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("x86-64-v3") != 0) sets.push_back(N_AVX2::describe());
#endif
#if HWY_TARGETS & HWY_NEON
  sets.push_back(N_NEON::describe());
#endif
  sets.push_back(HWY_STATIC_DISPATCH(describe)());
  return sets;
}

}  // namespace pairsum::cpu
#endif
