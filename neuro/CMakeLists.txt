plait_strand(neuro FILES_NEED plait::media FILE_HEADERS model.hpp workflows.hpp)
