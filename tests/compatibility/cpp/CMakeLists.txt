cmake_minimum_required(VERSION 3.25)
project(release_0_1 LANGUAGES CXX)

find_package(pairsum 0.1 REQUIRED)

add_executable(program program.cpp)
target_link_libraries(program PRIVATE pairsum::pairsum)
# A new field without a default value would warn wherever a struct is filled by position.
target_compile_options(program PRIVATE -Wall -Wextra -Werror)
