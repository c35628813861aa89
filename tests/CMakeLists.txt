find_package(GTest REQUIRED)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
include(support/mpi_main.cmake)

foreach(part support core io comm kernels engine analysis cli)
  add_subdirectory(${part})
endforeach()
