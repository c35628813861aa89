cmake_minimum_required(VERSION 3.25)
project(own_communicator LANGUAGES CXX)

find_package(pairsum 0.2 REQUIRED)

add_executable(own_communicator own_communicator.cpp)
target_link_libraries(own_communicator PRIVATE pairsum::pairsum)
