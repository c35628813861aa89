pairsum_part(core SOURCES atomic_file.cpp metric.cpp LINKS fmt::fmt)
