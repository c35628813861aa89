add_executable(io_test binary_test.cpp inputs_test.cpp pairing_test.cpp table_test.cpp write_test.cpp)
target_link_libraries(io_test PRIVATE pairsum_io GTest::gtest_main)
target_compile_definitions(io_test PRIVATE PAIRSUM_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_test(NAME io COMMAND io_test)
