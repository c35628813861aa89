find_package(HDF5 REQUIRED COMPONENTS C)
find_package(Iconv REQUIRED)
# Debian's CMake package for libzip needs its command-line tools, and utf8proc has none.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

pairsum_part(io
  SOURCES array.cpp bytes.cpp format.cpp hdf5.cpp hdf5_file.cpp labels.cpp message.cpp npy.cpp
          npz.cpp number.cpp read.cpp select.cpp text.cpp vectors.cpp write.cpp
          table/columns.cpp table/dialect.cpp table/header.cpp table/layout.cpp table/records.cpp
          table/table.cpp
  LINKS pairsum_core fmt::fmt)
target_include_directories(pairsum_io SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(pairsum_io PRIVATE HDF5::HDF5 Iconv::Iconv ${LIBZIP_LIBRARY}
                                         ${UTF8PROC_LIBRARY})
