pairsum_part(core
             SOURCES atomic_file.cpp checkpoint_claim.cpp control_groups.cpp double_double.cpp
                     lock_file.cpp metric.cpp reference.cpp synthetic.cpp
             LINKS fmt::fmt OpenMP::OpenMP_CXX Threads::Threads)
