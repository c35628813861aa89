add_executable(core_test claim_test.cpp core_test.cpp reference_range_test.cpp
               shared_library_test.cpp)
target_link_libraries(core_test PRIVATE pairsum_test_support GTest::gtest_main)
add_test(NAME core COMMAND core_test)
