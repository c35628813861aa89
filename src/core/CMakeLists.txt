pairsum_part(core SOURCES metric.cpp LINKS fmt::fmt)
