pairsum_part(io
  SOURCES array.cpp bytes.cpp foreign.cpp format.cpp gzip.cpp hdf5.cpp hdf5_file.cpp hdf5_lzf.cpp
          hdf5_variable.cpp labels.cpp locate.cpp message.cpp npy.cpp npy_parts.cpp npz.cpp
          number.cpp pairing.cpp read.cpp safetensors.cpp select.cpp text.cpp vectors.cpp write.cpp
          write_neighbours.cpp write_zip.cpp
          table/columns.cpp table/dialect.cpp table/header.cpp table/layout.cpp table/left_out.cpp
          table/numeric_header.cpp table/records.cpp table/summary.cpp table/table.cpp
  LINKS pairsum_core)
target_link_libraries(pairsum_io PRIVATE HDF5::HDF5 Iconv::Iconv nlohmann_json::nlohmann_json
                                         ZLIB::ZLIB)
foreach(library lzf utf8proc zip)
  target_include_directories(pairsum_io SYSTEM PRIVATE ${${library}_INCLUDE_DIR})
  target_link_libraries(pairsum_io PRIVATE ${${library}_LIBRARY})
endforeach()
