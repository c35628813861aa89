find_package(HDF5 REQUIRED COMPONENTS C)
# In a prefix that holds GNU libiconv, as conda's does, its header hides the C library's.
find_library(GNU_ICONV_LIBRARY iconv)
if(GNU_ICONV_LIBRARY)
  set(Iconv_IS_BUILT_IN OFF)
endif()
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

pairsum_part(io
  SOURCES array.cpp bytes.cpp foreign.cpp format.cpp gzip.cpp hdf5.cpp hdf5_file.cpp hdf5_lzf.cpp
          hdf5_variable.cpp labels.cpp locate.cpp message.cpp npy.cpp npy_parts.cpp npz.cpp
          number.cpp pairing.cpp read.cpp safetensors.cpp select.cpp text.cpp vectors.cpp write.cpp
          write_neighbours.cpp write_zip.cpp
          table/columns.cpp table/dialect.cpp table/header.cpp table/layout.cpp table/left_out.cpp
          table/numeric_header.cpp table/records.cpp table/summary.cpp table/table.cpp
  LINKS pairsum_core fmt::fmt)
target_link_libraries(pairsum_io PRIVATE HDF5::HDF5 Iconv::Iconv nlohmann_json::nlohmann_json
                                         ZLIB::ZLIB)

# These have no CMake package that works on both Debian and conda-forge.
foreach(library lzf utf8proc zip)
  find_path(${library}_INCLUDE_DIR ${library}.h PATH_SUFFIXES lib${library} REQUIRED)
  find_library(${library}_LIBRARY ${library} REQUIRED)
  target_include_directories(pairsum_io SYSTEM PRIVATE ${${library}_INCLUDE_DIR})
  target_link_libraries(pairsum_io PRIVATE ${${library}_LIBRARY})
endforeach()
