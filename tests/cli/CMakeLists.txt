add_executable(cli_test cli_test.cpp)
target_link_libraries(cli_test PRIVATE pairsum_cli GTest::gtest_main)
add_test(NAME cli_test COMMAND cli_test)

pairsum_pytest(e2e.cpu ../e2e ENVIRONMENT PAIRSUM_MPIRUN=${MPIEXEC_EXECUTABLE})
pairsum_pytest(e2e.cuda ../e2e LABELS gpu
               ENVIRONMENT PAIRSUM_MPIRUN=${MPIEXEC_EXECUTABLE} PAIRSUM_TEST_BACKEND=cuda)
