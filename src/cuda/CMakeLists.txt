if(NOT PAIRSUM_WITH_CUDA)
  pairsum_part(cuda SOURCES absent.cpp choice.cpp schedule.cpp LINKS pairsum_core)
  return()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")

# These use instructions that only Hopper has, whatever CMAKE_CUDA_ARCHITECTURES says.
pairsum_part(hopper
  SOURCES kernels/gram_f32_flat.cu kernels/gram_f32_long.cu kernels/gram_f32_tall.cu
          kernels/gram_f64.cu kernels/wide_f32.cu kernels/wide_f64.cu
  LINKS pairsum_core)
set_target_properties(pairsum_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(pairsum_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)

pairsum_part(cuda
  SOURCES choice.cpp device.cpp fused_method.cpp gpu_kernel.cpp handles.cpp portable_method.cpp
          schedule.cpp wide_method.cpp steps.cu kernels/direct.cu kernels/portable.cu kernels/ring.cu
  LINKS pairsum_core pairsum_hopper CUDA::cudart_static CUDA::cublas)
