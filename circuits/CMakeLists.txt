plait_strand(circuits NEEDS plait::language FILES_NEED plait::io FILE_HEADERS files.hpp recipe.hpp)
