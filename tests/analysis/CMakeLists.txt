add_executable(analysis_test by_moments_test.cpp cluster_test.cpp energy_test.cpp medoid_test.cpp
                             silhouette_test.cpp verify_test.cpp verify_together_test.cpp views_test.cpp)
target_link_libraries(analysis_test PRIVATE pairsum_analysis pairsum_test_support)
pairsum_mpi_test(analysis_test RANKS 1 3 GPU_RANKS 1 3)
