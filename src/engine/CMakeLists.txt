pairsum_part(engine SOURCES context.cpp team.cpp LINKS pairsum_comm pairsum_cpu pairsum_cuda)
