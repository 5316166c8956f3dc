plait_strand(ml FILES_NEED plait::io FILE_HEADERS files.hpp jobs.hpp)
