pairsum_part(cuda SOURCES absent.cpp LINKS pairsum_core)
