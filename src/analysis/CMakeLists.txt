pairsum_part(analysis
             SOURCES comparisons.cpp energy.cpp groups.cpp medoid.cpp permutation.cpp q_values.cpp
                     rows.cpp selftest.cpp silhouette.cpp verify.cpp verify_gradient.cpp
                     verify_neighbours.cpp
                     cluster.cpp clusters/hierarchy.cpp clusters/spanning_forest.cpp
                     labels/by_label.cpp labels/by_moments.cpp labels/candidates.cpp
                     labels/label_folds.cpp labels/label_moments.cpp labels/labelled_points.cpp
                     splits/splits.cpp
             LINKS pairsum_engine OpenMP::OpenMP_CXX)
target_include_directories(pairsum_analysis SYSTEM PRIVATE ${Boost_INCLUDE_DIRS})

pairsum_gpu_steps(analysis)
