add_executable(binding_test binding_test.cpp)
target_link_libraries(binding_test PRIVATE pairsum_comm GTest::gtest_main)
add_test(NAME binding_test COMMAND binding_test)

add_executable(comm_test collectives_test.cpp failure_test.cpp)
target_link_libraries(comm_test PRIVATE pairsum_engine)
pairsum_mpi_test(comm_test NAME collectives RANKS 1 2 3 8 GPU_RANKS 1 3
                 ARGS --gtest_filter=Ranks.*)
pairsum_mpi_test(comm_test NAME failures RANKS 3 GPU_RANKS 3 ARGS --gtest_filter=Failures*)
pairsum_mpi_test(comm_test NAME failures_without_threads RANKS 5
                 ARGS --mpi-funneled --gtest_filter=Failures*)
