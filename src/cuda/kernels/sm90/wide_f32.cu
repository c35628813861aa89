// Stored float32 distances times many columns of weights, as three products on `wgmma`. Reading
// both from L2 is the bound.
#include "cuda/kernels/common/wide_f32.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm90/pipeline.cuh"
#include "cuda/kernels/sm90/warpgroups.cuh"

namespace pairsum::cuda {
namespace {

template <int Columns>
using Stream = Pipeline<F32Stage<Columns>, Columns == kTile ? 4 : 6>;

template <int Columns, class Form, bool Transposed>
__device__ __forceinline__ void add_stage(float (&totals)[Columns / 2], Stream<Columns>& stream,
                                          unsigned turn, const F32Work<Columns>& work, int warp) {
  const F32Stage<Columns>& stage = stream.wait(turn);
  const auto& weights = reinterpret_cast<const Form&>(stage.weights);
  std::uint32_t a[2][Form::kSteps][4];
  work.template split<Form, Transposed>(a, stage, warp);
  Run<float, 4> units[Columns / 16];
#pragma unroll
  for (int i = 0; i < Columns / 16; ++i) units[i] = weights.own_units(i);
  const ptx::Operand<Columns> b(&weights);
  float sums[Columns / 2];
  multiply_parts<Form::kSteps, false>(sums, [&](int row_part, int column_part, int step, bool add) {
    const std::uint64_t columns = b.step(column_part * Form::kSteps + step);
    if constexpr (Form::kIsF16) {
      ptx::wgmma_f16(sums, a[row_part][step], columns, add);
    } else {
      ptx::wgmma_tf32(sums, a[row_part][step], columns, add);
    }
  });
  stream.release(turn);
#pragma unroll
  for (int i = 0; i < Columns / 2; ++i) {
    totals[i] = fmaf(sums[i], units[i / 8].at[i / 4 % 2 * 2 + i % 2], totals[i]);
  }
}

template <int Columns>
__global__ void __launch_bounds__(kFedThreads, 1)
    wide_f32(const __grid_constant__ WideLaunch<float> launch) {
  auto& stream = open_shared<Stream<Columns>>(8);
  unsigned turn = 0;

  const auto produce = [&] {
    for (WideOutput<float, Columns> output(launch); output.exists(); output.advance()) {
      const F32Work<Columns> work(launch, output.item());
      work.with_form([&]<class Form>(std::type_identity<Form>) {
        for (int done = 0; done < work.item.sources; done += kWarp) {
          work.template fetch<Form>(output, stream, turn++, done);
        }
      });
    }
  };

  const auto consume = [&](int warp) {
    for (WideOutput<float, Columns> output(launch); output.exists(); output.advance()) {
      const F32Work<Columns> work(launch, output.item());
      float totals[Columns / 2] = {};
      work.with_layout([&]<class Form>(std::type_identity<Form>, auto transposed) {
        for (int done = 0; done < work.item.sources; done += kWarp) {
          add_stage<Columns, Form, transposed()>(totals, stream, turn++, work, warp);
        }
      });
      output.template add_sums<2, Columns / 4>(
          work.item, 16 * warp + quad(), 2 * quad_lane(),
          [&](int h, int i) { return totals[i / 2 * 4 + 2 * h + i % 2] * work.unit(); });
    }
  };
  split_roles(produce, consume);
}

template <int Columns>
WideProduct<float> product_of() {
  return f32_product<Columns>({wide_f32<Columns>, kFedThreads, sizeof(Stream<Columns>)});
}

}  // namespace

WideProduct<float> wide_f32_product(Index count) {
  return count <= kTile / 2 ? product_of<kTile / 2>() : product_of<kTile>();
}

}  // namespace pairsum::cuda
