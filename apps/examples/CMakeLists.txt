# plait_example_test(name command...): each runs in a folder of its own, which keeps its pictures.
function(plait_example_test name)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${folder})
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

# plait_examples(prefix pattern): a program and a test for each source.
function(plait_examples prefix pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  foreach(source ${sources})
    cmake_path(GET source STEM name)
    plait_executable(${prefix}_${name} GLOB ${source} LINK plait::ml plait::circuits plait::neuro)
    plait_example_test(${prefix}_${name} ${prefix}_${name})
  endforeach()
endfunction()

plait_examples(example *.cpp)

# These take files, and tests/python compares them with their twins in NumPy.
if(PLAIT_ENABLE_IO)
  foreach(name gaussian_mixture nearest_neighbours randomised_svd)
    plait_executable(example_${name} GLOB language/${name}.cpp LINK plait::language)
  endforeach()
endif()

# The manual's examples are read and not timed, and compile much faster so.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  add_compile_options($<$<CONFIG:Release>:-O1>)
endif()

plait_examples(extending extending/*.cpp)

if(PLAIT_ENABLE_IO)
  plait_examples(example files/*.cpp)
  if(PLAIT_ENABLE_MPI)
    plait_examples(tutorial simulation/*.cpp)
  endif()
endif()

# The tutorials read files and draw pictures.
if(PLAIT_ENABLE_IO AND PLAIT_HAS_PNG)
  plait_examples(tutorial tutorials/*.cpp)
  file(GLOB scripts CONFIGURE_DEPENDS tutorials/*.sh)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    plait_example_test(tutorial_${name}_command ${script})
    set_tests_properties(tutorial_${name}_command PROPERTIES
      ENVIRONMENT_MODIFICATION PATH=path_list_prepend:$<TARGET_FILE_DIR:plait>)
  endforeach()
endif()

foreach(program extending_model example_restart tutorial_monitor)
  if(NOT PLAIT_ENABLE_MPI OR NOT TARGET ${program})
    continue()
  endif()
  plait_example_test(${program}_3 ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
    ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${program}>)
  # There may be fewer cores than ranks, and containers run as root.
  set_property(TEST ${program}_3 APPEND PROPERTY ENVIRONMENT OMP_NUM_THREADS=1
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1 ASAN_OPTIONS=detect_leaks=0)
endforeach()
