plait_strand(ml NEEDS plait::language FILES_NEED plait::io FILE_HEADERS files.hpp jobs.hpp)

# The models share the language's kernels over dense and sparse rows.
target_include_directories(plait_ml PRIVATE ../language/src)

if(PLAIT_HAS_SCOTCH)
  target_compile_definitions(plait_ml PRIVATE PLAIT_HAS_SCOTCH)
  target_link_libraries(plait_ml PRIVATE PlaitScotch::ptscotch)
endif()
