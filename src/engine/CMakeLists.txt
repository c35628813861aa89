find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

pairsum_part(engine
  SOURCES budget.cpp cells.cpp checkpoint.cpp column_room.cpp columns.cpp context.cpp engine.cpp
          frame.cpp groups.cpp job.cpp journal.cpp loading.cpp low_rank.cpp operator.cpp
          ordering.cpp plan.cpp point_set.cpp rounds.cpp sample.cpp scene.cpp shape.cpp staging.cpp
          team.cpp tools.cpp units.cpp visitors.cpp weights.cpp
  LINKS pairsum_comm pairsum_cpu pairsum_cuda)
target_include_directories(pairsum_engine SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(pairsum_engine PRIVATE ${XXHASH_LIBRARY})
set_source_files_properties(journal.cpp PROPERTIES
                            COMPILE_DEFINITIONS PAIRSUM_RELEASE="${PROJECT_VERSION}")

if(PAIRSUM_WITH_CUDA) # For NVTX, which is headers alone and loads a profiler at run time.
  target_include_directories(pairsum_engine SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
target_link_libraries(pairsum_engine PRIVATE ${CMAKE_DL_LIBS})
