cmake_minimum_required(VERSION 3.25)
project(pairsum VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Sums over all pairs of points, on GPUs and clusters")

option(PAIRSUM_MPI "Link MPI, for runs on several ranks" ON)
option(PAIRSUM_TESTS "Build the tests (needs GoogleTest and MPI)" OFF)
option(PAIRSUM_PYTHON "Build the Python package (needs nanobind)" OFF)
option(PAIRSUM_WERROR "Treat warnings as errors" OFF)
set(PAIRSUM_CUDA AUTO CACHE STRING "Build the GPU back end: AUTO, ON or OFF")
set(PAIRSUM_ARROW_PYTHON "" CACHE FILEPATH "The Python whose pyarrow reads Parquet; by default python3")
set(PAIRSUM_PORTABLE "" CACHE PATH "Builds the portable wheel from what jobs/wheel.sh put here")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)

# Compiling starts in this order. With the short parts last, no core waits at the end.
foreach(part cuda io engine analysis solver cli cpu comm core)
  add_subdirectory(src/${part})
endforeach()

if(PAIRSUM_PYTHON)
  add_subdirectory(src/python)
endif()
if(PAIRSUM_PORTABLE)
  include(cmake/Portable.cmake)
elseif(NOT SKBUILD)
  include(cmake/Package.cmake)
endif()

if(PAIRSUM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
