if(NOT PAIRSUM_WITH_CUDA)
  pairsum_part(cuda SOURCES absent.cpp choice.cpp items.cpp LINKS pairsum_core)
  return()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")

# These use instructions that only Hopper has, whatever CMAKE_CUDA_ARCHITECTURES says.
pairsum_part(hopper
  SOURCES kernels/sm90/gram_f32_flat.cu kernels/sm90/gram_f32_long.cu
          kernels/sm90/gram_f32_tall.cu kernels/sm90/gram_f64.cu
          kernels/sm90/wide_f32.cu kernels/sm90/wide_f64.cu
  LINKS pairsum_core)
set_target_properties(pairsum_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(pairsum_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)

pairsum_part(cuda
  SOURCES choice.cpp device.cpp fused_method.cpp gpu_kernel.cpp handles.cpp cublas_method.cpp
          items.cpp wide_method.cpp sort.cu
          kernels/simt/after_cublas.cu kernels/simt/direct.cu
          kernels/simt/few_features.cu kernels/simt/local_norms.cu
  LINKS pairsum_core pairsum_hopper CUDA::cudart_static CUDA::cublas)
