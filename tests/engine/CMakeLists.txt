add_executable(engine_test plan_test.cpp product_test.cpp input_test.cpp groups_test.cpp
                           checkpoint_test.cpp harness.cpp)
target_link_libraries(engine_test PRIVATE pairsum_engine)
pairsum_mpi_test(engine_test RANKS 1 2 3 8 GPU_RANKS 1 3)
