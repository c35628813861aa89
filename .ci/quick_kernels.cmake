# The wheel of .ci/run is for checks alone, and no GPU runs its kernels. To save time, only those are
# optimised whose machine code tests/cuda/test_compiled_code.py reads.

function(pairsum_quick_kernels)
  set_target_properties(pairsum_ampere PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(pairsum_ampere PRIVATE -arch=compute_80 -code=sm_80,sm_100,sm_120)
  foreach(part analysis comm cuda engine hopper solver)
    target_compile_options(pairsum_${part} PRIVATE
                           "$<$<COMPILE_LANGUAGE:CUDA>:--Ofast-compile=max>")
  endforeach()
endfunction()

cmake_language(DEFER CALL pairsum_quick_kernels)
