# The shared library, what `cmake --install` lays down, and CPack's packages.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/pairsum/*.hpp)
add_library(pairsum SHARED $<TARGET_OBJECTS:pairsum_analysis> $<TARGET_OBJECTS:pairsum_engine>
                           $<TARGET_OBJECTS:pairsum_solver>)
add_library(pairsum::pairsum ALIAS pairsum)
target_sources(pairsum PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${public_headers})
target_compile_features(pairsum PUBLIC cxx_std_20)
target_link_libraries(pairsum PRIVATE pairsum_analysis pairsum_solver pairsum_engine)
if(PAIRSUM_MPI)
  target_link_libraries(pairsum PUBLIC MPI::MPI_CXX)
else()
  target_compile_definitions(pairsum INTERFACE PAIRSUM_WITHOUT_MPI)
endif()
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(pairsum PRIVATE LINKER:--version-script=${exports})
# Options are structs that grow, so each minor release has a binary interface of its own.
set_target_properties(pairsum PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})

install(TARGETS pairsum EXPORT pairsum-targets FILE_SET HEADERS)
install(TARGETS pairsum_program)
install(FILES src/cli/completion.bash RENAME pairsum
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pairsum)
write_basic_package_version_file(pairsum-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT pairsum-targets NAMESPACE pairsum:: DESTINATION ${config_dir})
configure_file(cmake/pairsum-config.cmake.in pairsum-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pairsum-config.cmake
              ${PROJECT_BINARY_DIR}/pairsum-config-version.cmake DESTINATION ${config_dir})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The pairsum project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mpi-default-bin, libopenblas0-pthread")
include(CPack)
