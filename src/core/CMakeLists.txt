pairsum_part(core
             SOURCES atomic_file.cpp control_groups.cpp double_double.cpp metric.cpp reference.cpp
                     synthetic.cpp
             LINKS fmt::fmt OpenMP::OpenMP_CXX)
