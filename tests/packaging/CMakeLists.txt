# The packages are built as this tree was, so that ccache has their objects.
set(environment PAIRSUM_BUILD_DIR=${PROJECT_BINARY_DIR} PAIRSUM_WERROR=${PAIRSUM_WERROR}
                PAIRSUM_CUDA=${PAIRSUM_CUDA} CXX=${CMAKE_CXX_COMPILER})
pairsum_pytest(packaging.cmake test_cmake_package.py LABELS packaging ENVIRONMENT ${environment})
pairsum_pytest(packaging.source test_from_source.py LABELS packaging ENVIRONMENT ${environment})
pairsum_pytest(packaging.spack test_spack_recipe.py LABELS packaging ENVIRONMENT ${environment})
pairsum_pytest(packaging.completion test_completion.py LABELS packaging)
if(PAIRSUM_PYTHON)
  pairsum_pytest(packaging.pip test_pip_package.py LABELS packaging ENVIRONMENT ${environment})
endif()

# The tests build the examples apart. These targets give them the project's warnings and linters.
foreach(example own_communicator own_shards)
  add_executable(${example} ${PROJECT_SOURCE_DIR}/examples/cpp/${example}.cpp)
  target_link_libraries(${example} PRIVATE pairsum::pairsum)
endforeach()
