if(NOT PAIRSUM_WITH_CUDA)
  pairsum_part(cuda SOURCES absent.cpp choice.cpp driver.cpp items.cpp LINKS pairsum_core)
  return()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")

# These use instructions that only Hopper has, whatever CMAKE_CUDA_ARCHITECTURES says.
pairsum_part(hopper
  SOURCES kernels/sm90/gram_f32_columns.cu kernels/sm90/gram_f32_flat.cu
          kernels/sm90/gram_f32_long.cu kernels/sm90/gram_f32_tall.cu kernels/sm90/gram_f64.cu
          kernels/sm90/screen_f16.cu kernels/sm90/wide_f32.cu kernels/sm90/wide_f64.cu
  LINKS pairsum_core)
set_target_properties(pairsum_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(pairsum_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)

# These need Ampere or any later GPU. Such a GPU also runs a build for Turing, and chooses them there.
pairsum_part(ampere
  SOURCES kernels/sm80/gram_f32_long.cu kernels/sm80/gram_f32_short.cu kernels/sm80/gram_f64.cu
          kernels/sm80/probe.cu kernels/sm80/wide_f32.cu kernels/sm80/wide_f64.cu
  LINKS pairsum_core)
set(from_ampere ${CMAKE_CUDA_ARCHITECTURES})
list(TRANSFORM from_ampere REPLACE "^7[0-9]" 80)
list(REMOVE_DUPLICATES from_ampere)
if(pairsum_default_architectures)
  # One PTX serves all of them, which takes less time to compile.
  list(TRANSFORM from_ampere REPLACE "^([0-9]+).*" "sm_\\1")
  list(JOIN from_ampere "," machines)
  set_target_properties(pairsum_ampere PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(pairsum_ampere PRIVATE -arch=compute_80 -code=${machines},compute_80)
else()
  set_target_properties(pairsum_ampere PROPERTIES CUDA_ARCHITECTURES "${from_ampere}")
endif()

pairsum_part(cuda
  SOURCES choice.cpp device.cpp driver.cpp fused_method.cpp gpu_kernel.cpp handles.cpp
          columns_method.cpp cublas_method.cpp items.cpp libraries.cpp memory.cpp wide_method.cpp
          sort.cu kernels/simt/after_cublas.cu kernels/simt/arcs.cu kernels/simt/direct.cu
          kernels/simt/few_features.cu kernels/simt/few_features_gradient.cu
          kernels/simt/local_norms.cu
  LINKS pairsum_core pairsum_ampere pairsum_hopper CUDA::cudart_static)
pairsum_any_gpu(cuda)
