plait_strand(ml FILES_NEED plait::io FILE_HEADERS files.hpp jobs.hpp)

if(PLAIT_HAS_SCOTCH)
  target_compile_definitions(plait_ml PRIVATE PLAIT_HAS_SCOTCH)
  target_link_libraries(plait_ml PRIVATE PlaitScotch::ptscotch)
endif()
