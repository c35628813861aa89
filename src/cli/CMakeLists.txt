pairsum_part(cli
             SOURCES admission.cpp arguments.cpp console.cpp cut_input.cpp files.cpp json.cpp
                     outcome.cpp plot.cpp run.cpp session.cpp settings.cpp own_rows.cpp stop.cpp
                     text.cpp commands/bench.cpp commands/devices.cpp commands/energy.cpp
                     commands/matvec.cpp commands/medoid.cpp commands/selftest.cpp
                     commands/nearest.cpp commands/silhouette.cpp commands/solve.cpp
                     commands/cluster.cpp
             LINKS pairsum_analysis pairsum_io pairsum_solver nlohmann_json::nlohmann_json)
target_link_libraries(pairsum_cli PRIVATE Boost::program_options)
target_compile_definitions(pairsum_cli PRIVATE PAIRSUM_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and compiling it is a large part of the build.
target_compile_options(pairsum_cli PRIVATE $<$<CONFIG:Release>:-O1> $<$<CONFIG:Sanitize>:-O0>)

if(NOT PAIRSUM_PORTABLE)
  add_executable(pairsum_program main.cpp)
  set_target_properties(pairsum_program PROPERTIES OUTPUT_NAME pairsum)
  target_link_libraries(pairsum_program PRIVATE pairsum_cli)
endif()
