set(environment PAIRSUM_BUILD_DIR=${PROJECT_BINARY_DIR} CXX=${CMAKE_CXX_COMPILER}
                PAIRSUM_MPIRUN=${MPIEXEC_EXECUTABLE})
pairsum_pytest(compatibility test_release_0_1.py LABELS packaging ENVIRONMENT ${environment})

# The test builds this program apart. The target is for the linters.
add_executable(release_0_1 EXCLUDE_FROM_ALL cpp/program.cpp)
target_link_libraries(release_0_1 PRIVATE pairsum::pairsum)
