plait_strand(circuits FILES_NEED plait::io FILE_HEADERS files.hpp recipe.hpp)
