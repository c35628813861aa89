# The stored checkpoint is compiled in, so that the program runs from anywhere.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS format1.checkpoint)
file(READ format1.checkpoint digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(CONFIGURE OUTPUT format1.inc CONTENT "\"@escaped@\"sv\n" @ONLY)

add_executable(engine_test checkpoint_test.cpp by_label_test.cpp earth_test.cpp
                           far_field_test.cpp harness.cpp input_test.cpp local_test.cpp
                           memory_test.cpp grid_test.cpp points_test.cpp product_test.cpp
                           search_test.cpp slopes_test.cpp second_pass_test.cpp
                           shares_test.cpp spatial_test.cpp unlike_test.cpp)
target_include_directories(engine_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(engine_test PRIVATE pairsum_analysis pairsum_solver)
pairsum_mpi_test(engine_test RANKS 1 GPU_RANKS 1)
pairsum_mpi_test(engine_test GPU_RANKS 3 ARGS --gtest_filter=-Grid.*:Large.*)
# Ranks that share cores spend most of these sweeps waiting for rank 0's reference.
# The tests of layouts show that they would get the bits of one rank.
set(long Grid.* Large.* Search.IsExactWhere* Search.IsExactOnHard* Search.SkipsNearly*
         Search.SkipsMostPairsBetween* Earth.Sums* Slopes.HoldWhere* *.KeepsEachEntry*
         FarFieldBound.* FarField.InterpolatesBothSides* *.KeepTheirBound*
         Points.ServeSmallerSetsOnHardData Gradients.HoldForLoneWeights* Memory.AZeroVectors*)
list(JOIN long : long)
pairsum_mpi_test(engine_test RANKS 3 ARGS --gtest_filter=-${long})
pairsum_mpi_test(engine_test RANKS 2
                 ARGS --gtest_filter=*AnyLayout:Input.*:LocalRows.*:Stopping.*-Earth.*:*.EveryFunctionL*)
pairsum_mpi_test(engine_test RANKS 8 ARGS --gtest_filter=*AnyLayout:*NearLargeFloats*-Checkpoints.Res*)
