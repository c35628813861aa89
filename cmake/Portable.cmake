# What the portable wheel holds beside the Python module, in pairsum/native. See jobs/wheel.sh.

if(NOT CUDAToolkit_VERSION_MAJOR EQUAL 13)
  message(FATAL_ERROR "The wheel needs CUDA 13, whose libraries its extra installs. Set CUDA_HOME.")
endif()

set(parts pairsum_program)

# MPI's bridge, once for each family. It is compiled with that family's mpi.h, and linked to nothing.
foreach(family openmpi mpich)
  add_library(pairsum_${family} MODULE src/comm/mpi/bridge.cpp)
  target_include_directories(pairsum_${family} PRIVATE src)
  target_include_directories(pairsum_${family} SYSTEM PRIVATE ${PAIRSUM_PORTABLE}/${family}/include)
  target_compile_definitions(pairsum_${family} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_compile_options(pairsum_${family} PRIVATE -fno-exceptions -fno-rtti)
  # conda-forge's compiler records its own folder.
  add_custom_command(TARGET pairsum_${family} POST_BUILD
                     COMMAND patchelf --remove-rpath $<TARGET_FILE:pairsum_${family}>)
  list(APPEND parts pairsum_${family})
endforeach()

# An empty library that depends on OpenBLAS. Auditwheel copies that into the wheel, and still only a
# solve loads it.
find_library(OPENBLAS_LIBRARY libopenblas.so.0 REQUIRED)
file(CONFIGURE OUTPUT lapack.c CONTENT "typedef int nothing;\n")
add_library(pairsum_lapack MODULE ${PROJECT_BINARY_DIR}/lapack.c)
target_link_libraries(pairsum_lapack PRIVATE -Wl,--no-as-needed ${OPENBLAS_LIBRARY})
list(APPEND parts pairsum_lapack)

add_dependencies(pairsum_python ${parts})
set_target_properties(pairsum_program PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(pairsum_python PROPERTIES INSTALL_RPATH $ORIGIN/native)
install(TARGETS ${parts} DESTINATION pairsum/native)
install(DIRECTORY ${PAIRSUM_PORTABLE}/notices DESTINATION pairsum)
install(PROGRAMS src/python/command.py RENAME pairsum DESTINATION ${SKBUILD_SCRIPTS_DIR})
