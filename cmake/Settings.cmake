# Compiler settings, and the function that declares a part.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(CMAKE_UNITY_BUILD "Compile files in batches, which share the parsing of headers" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 40)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PAIRSUM_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# An installed program finds libraries from modules or a conda prefix where the build found them.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow>")
# Every processor must round alike, and so must equivalent loops, and the engine and its checks.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>")

if(PAIRSUM_PORTABLE)
  # The wheel may rely only on what a system of 2014 has, and loads its user's MPI.
  set(PAIRSUM_MPI OFF)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH OFF)
  set(ZLIB_USE_STATIC_LIBS ON)
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--as-needed)
endif()
if(NOT PAIRSUM_MPI)
  if(PAIRSUM_TESTS)
    message(FATAL_ERROR "The tests run on several ranks, and need -DPAIRSUM_MPI=ON.")
  endif()
  add_compile_definitions(PAIRSUM_WITHOUT_MPI)
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

# pairsum_part(NAME SOURCES file... [LINKS target...]) declares the static library pairsum_NAME.
function(pairsum_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(pairsum_${name} STATIC ${arg_SOURCES})
  target_include_directories(pairsum_${name}
                             PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(pairsum_${name} PUBLIC ${arg_LINKS})
  # CMAKE_UNITY_BUILD saves the time of parsing headers, of which kernels spend little.
  list(FILTER arg_SOURCES INCLUDE REGEX "\\.cu$")
  if(arg_SOURCES)
    set_source_files_properties(${arg_SOURCES} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()
