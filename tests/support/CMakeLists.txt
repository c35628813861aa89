add_library(pairsum_test_support STATIC backend.cpp hard_data.cpp)
target_link_libraries(pairsum_test_support PUBLIC pairsum_core pairsum_cuda GTest::gtest)

# pairsum_mark_gpu_tests(TEST...) runs registered tests on the GPU, or skips them without one.
function(pairsum_mark_gpu_tests)
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT PAIRSUM_TEST_BACKEND=cuda)
  set_property(TEST ${ARGN} APPEND PROPERTY LABELS gpu)
  set_property(TEST ${ARGN} APPEND PROPERTY SKIP_REGULAR_EXPRESSION "no GPU to test on")
endfunction()
