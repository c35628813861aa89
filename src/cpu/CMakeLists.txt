pairsum_part(cpu SOURCES device.cpp kernel.cpp memory.cpp simd.cpp
             LINKS pairsum_core OpenMP::OpenMP_CXX)
target_include_directories(pairsum_cpu SYSTEM PRIVATE ${hwy_INCLUDE_DIR} ${Boost_INCLUDE_DIRS})
# The kernels' loops are written out for -O3 in every build type.
set_source_files_properties(simd.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")
