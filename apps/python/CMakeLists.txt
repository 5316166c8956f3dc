find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
# nvcc has no -Os.
if(kokkos_backend STREQUAL CUDA)
  set(optimisation NOMINSIZE)
endif()
nanobind_add_module(plait_python ${optimisation} NB_SUPPRESS_WARNINGS NB_DOMAIN plait ${sources})
target_link_libraries(plait_python PRIVATE plait::ml plait::circuits plait::neuro)
# Another extension in the process may bring a Kokkos of its own.
target_link_options(plait_python PRIVATE LINKER:--exclude-libs,ALL)
# The command gets Intel's log and cos. Python has loaded the system's, which round otherwise.
target_link_libraries(plait_python PRIVATE $<$<CXX_COMPILER_ID:IntelLLVM>:-l:libimf.a>)
plait_warnings(plait_python)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

# The build tree holds the whole package too, so PYTHONPATH=build/native/python finds it.
set(package ${PROJECT_BINARY_DIR}/python/plait)
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
install(TARGETS plait_python DESTINATION plait COMPONENT python EXCLUDE_FROM_ALL)

function(plait_package_file source name)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  install(FILES ${source} DESTINATION plait RENAME ${name} COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/plait
  plait/*.py plait/*.pyi plait/py.typed)
foreach(name ${names})
  plait_package_file(${CMAKE_CURRENT_SOURCE_DIR}/plait/${name} ${name})
endforeach()
plait_package_file(${PROJECT_SOURCE_DIR}/apps/scripts/from_cirkit.py circuits/_from_cirkit.py)
