pairsum_part(core
             SOURCES atomic_file.cpp checkpoint_claim.cpp control_groups.cpp double_double.cpp
                     lock_file.cpp metric.cpp reference.cpp remedy.cpp shared_library.cpp
                     synthetic.cpp trace.cpp
             LINKS OpenMP::OpenMP_CXX Threads::Threads)

if(PAIRSUM_PORTABLE)
  target_sources(pairsum_core PRIVATE static_fmt.cpp)
  target_include_directories(pairsum_core SYSTEM PUBLIC
                             $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_link_libraries(pairsum_core PUBLIC fmt::fmt)
endif()
if(PAIRSUM_WITH_CUDA) # For NVTX, which is headers alone and loads a profiler at run time.
  target_include_directories(pairsum_core SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
target_link_libraries(pairsum_core PRIVATE ${CMAKE_DL_LIBS})
