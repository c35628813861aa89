pairsum_part(analysis
             SOURCES comparisons.cpp energy.cpp groups.cpp medoid.cpp permutation.cpp rows.cpp
                     selftest.cpp silhouette.cpp verify.cpp
             LINKS pairsum_engine OpenMP::OpenMP_CXX)
