find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

# Tests spend their time in the library, and compile much faster so.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  add_compile_options($<$<CONFIG:Release>:-O1>)
endif()

add_library(plait_test_main STATIC support/main.cpp support/files.cpp support/tools.cpp)
target_include_directories(plait_test_main PUBLIC .)
target_compile_definitions(plait_test_main PRIVATE
  PLAIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(plait_test_main PUBLIC plait::core GTest::gtest GTest::gmock rapidcheck
  fmt::fmt nlohmann_json::nlohmann_json)
plait_warnings(plait_test_main)

# Tests run more ranks than there are cores, and containers run them as root. All ranks share this
# machine, where Open MPI 5 would complain of a network that they do not need.
set(environment OMP_WAIT_POLICY=passive OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_btl=self,vader
  RC_PARAMS=seed=1)
# MPI and HDF5 keep memory until the process ends.
set(mpi_environment ${environment} OMP_NUM_THREADS=1 ASAN_OPTIONS=detect_leaks=0)

# Three programs per module: <module>/kernels is what each architecture must pass, and
# <module>/mpi runs at several rank counts. A folder files/ needs io.
add_custom_target(kernel_tests)
add_custom_target(module_tests)
foreach(folder core patterns ml/language ml circuits neuro)
  cmake_path(GET folder FILENAME module)
  set(libraries LINK plait::${module} plait_test_main)
  set(folders .)
  if(PLAIT_ENABLE_IO)
    list(APPEND folders files)
  endif()
  list(TRANSFORM folders REPLACE ".+" "${folder}/\\0/*.cpp" OUTPUT_VARIABLE sources)
  list(TRANSFORM folders REPLACE ".+" "${folder}/mpi/\\0/*.cpp" OUTPUT_VARIABLE mpi_sources)
  plait_executable(test_${module} GLOB ${sources} ${libraries})
  plait_executable(test_${module}_kernels GLOB ${folder}/kernels/*.cpp ${libraries})
  plait_executable(test_${module}_mpi GLOB ${mpi_sources} ${libraries})
  if(TARGET test_${module}_kernels)
    add_dependencies(kernel_tests test_${module}_kernels)
  endif()

  foreach(name ${module} ${module}_kernels ${module}_mpi)
    if(TARGET test_${name})
      add_dependencies(module_tests test_${name})
      add_test(NAME ${name} COMMAND test_${name})
      set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
    endif()
  endforeach()

  if(PLAIT_ENABLE_MPI AND TARGET test_${module}_mpi)
    foreach(ranks 2 3 4 6)
      add_test(NAME ${module}_mpi_${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}
        ${ranks} ${MPIEXEC_PREFLAGS} $<TARGET_FILE:test_${module}_mpi>)
      set_tests_properties(${module}_mpi_${ranks} PROPERTIES
        ENVIRONMENT "${mpi_environment}" TIMEOUT 600)
    endforeach()
  endif()
endforeach()

# Jobs on 1,000 simulated ranks, which are coroutines on one thread of the host.
if(PLAIT_ENABLE_MPI AND PLAIT_BACKEND STREQUAL OPENMP AND NOT PLAIT_SANITIZE AND NOT PLAIT_PORTABLE_KERNELS)
  plait_executable(test_cluster GLOB cluster/*.cpp
    LINK plait::ml plait::circuits plait::neuro plait_test_main)
  add_test(NAME cluster COMMAND test_cluster)
  set_tests_properties(cluster PROPERTIES ENVIRONMENT "${mpi_environment};OPENBLAS_NUM_THREADS=1")
endif()

# The device audit watches the host stand in for a device, on one thread.
if(PLAIT_PORTABLE_KERNELS AND PLAIT_BACKEND STREQUAL OPENMP)
  add_library(plait_test_audit STATIC support/audit.cpp)
  target_link_libraries(plait_test_audit PUBLIC plait_test_main)
  plait_warnings(plait_test_audit)
  # This Kokkos tells its tools of no fence.
  if(Kokkos_VERSION VERSION_LESS 3.5)
    target_link_options(plait_test_audit INTERFACE LINKER:--wrap=_ZNK6Kokkos6OpenMP5fenceEv)
  endif()
  foreach(module patterns ml circuits neuro)
    plait_executable(test_${module}_audit GLOB ${module}/audit/*.cpp
      LINK plait::${module} plait_test_audit)
    add_dependencies(module_tests test_${module}_audit)
    add_test(NAME ${module}_audit COMMAND test_${module}_audit)
    set_tests_properties(${module}_audit PROPERTIES
      ENVIRONMENT "${mpi_environment};OPENBLAS_NUM_THREADS=1")
  endforeach()
endif()

if(NOT PLAIT_ENABLE_IO)
  return()
endif()

add_subdirectory(fuzz)

add_library(language_mistakes OBJECT EXCLUDE_FROM_ALL ml/language/mistakes/mistakes.cpp)
target_link_libraries(language_mistakes PRIVATE plait::language)
set_target_properties(language_mistakes PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# Compilers differ in the order of their messages, and Clang refuses unlike branches by itself.
set(messages "a solver takes its operands" "a product of matrices takes both")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND messages "two branches differ in form")
endif()
foreach(message ${messages})
  string(MAKE_C_IDENTIFIER "language_mistakes ${message}" name)
  add_test(NAME ${name}
    COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target language_mistakes)
  set_tests_properties(${name} PROPERTIES RUN_SERIAL ON PASS_REGULAR_EXPRESSION ${message})
endforeach()

# tests/package builds these as a user would. Here they get the warnings and clang-tidy.
foreach(program kernels/product fetched/no_codecs)
  string(REPLACE / _ name package_${program})
  add_library(${name} OBJECT package/${program}.cpp)
  target_link_libraries(${name} PRIVATE plait::core)
  plait_warnings(${name})
endforeach()

plait_executable(test_apps GLOB apps/*.cpp support/command.cpp LINK plait::neuro plait_test_main)
target_compile_definitions(test_apps PRIVATE PLAIT_COMMAND="$<TARGET_FILE:plait>"
  PLAIT_MPIEXEC="$<$<BOOL:${PLAIT_ENABLE_MPI}>:${MPIEXEC_EXECUTABLE}>")
add_dependencies(test_apps plait)
foreach(mock no_locks png_log separate_memories)
  add_library(${mock} MODULE mocks/${mock}.cpp)
  target_link_libraries(${mock} PRIVATE ${CMAKE_DL_LIBS})
  target_compile_features(${mock} PRIVATE cxx_std_20)
  plait_warnings(${mock})
endforeach()
add_dependencies(test_apps no_locks png_log)
target_compile_definitions(test_apps PRIVATE PLAIT_MOCKS="$<TARGET_FILE_DIR:no_locks>")
add_test(NAME apps COMMAND test_apps)
set_tests_properties(apps PROPERTIES
  ENVIRONMENT "${environment};ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0")

# The interpreter needs what tests/python/requirements.txt lists.
if(PLAIT_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME python COMMAND Python::Interpreter -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_property(TEST python PROPERTY ENVIRONMENT ${environment} PYTHONPATH=${PROJECT_BINARY_DIR}/python
    PLAIT_COMMAND=$<TARGET_FILE:plait> PLAIT_MPIEXEC=${MPIEXEC_EXECUTABLE})
endif()
