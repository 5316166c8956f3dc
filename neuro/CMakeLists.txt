plait_strand(neuro NEEDS plait::language FILES_NEED plait::media
  FILE_HEADERS model.hpp workflows.hpp)
