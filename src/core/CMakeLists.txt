pairsum_part(core
             SOURCES atomic_file.cpp checkpoint_claim.cpp control_groups.cpp double_double.cpp
                     lock_file.cpp metric.cpp reference.cpp shared_library.cpp synthetic.cpp
                     trace.cpp
             LINKS ${pairsum_fmt} OpenMP::OpenMP_CXX Threads::Threads)

if(PAIRSUM_WITH_CUDA) # For NVTX, which is headers alone and loads a profiler at run time.
  target_include_directories(pairsum_core SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
target_link_libraries(pairsum_core PRIVATE ${CMAKE_DL_LIBS})
