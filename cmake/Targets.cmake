function(plait_warnings target)
  # Options are set by designated initialisers, which leave fields out on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<BOOL:${PLAIT_WARNINGS_AS_ERRORS}>:-Werror>)
  # GCC 12 sees an overlap in every "literal" + std::string.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  # In a unity batch, GCC takes each source for a header and warns of its file-local types; at
  # the -O1 of such builds it also loses track of which member of a std::variant is set.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_UNITY_BUILD)
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage -Wno-maybe-uninitialized)
  endif()
endfunction()

# plait_module(name [plait dependencies...]): the target plait::name from include/ and src/.
function(plait_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(plait_${name} STATIC ${sources})
  add_library(plait::${name} ALIAS plait_${name})
  set_target_properties(plait_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(plait_${name} PUBLIC cxx_std_20)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.hpp)
  target_sources(plait_${name} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  target_include_directories(plait_${name} PRIVATE src)
  target_link_libraries(plait_${name} PUBLIC ${ARGN}
    PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  plait_warnings(plait_${name})
  install(TARGETS plait_${name} EXPORT PlaitTargets FILE_SET HEADERS)
endfunction()

# plait_executable(name GLOB patterns... LINK libraries...); nothing if no file matches.
function(plait_executable name)
  cmake_parse_arguments(arg "" "" "GLOB;LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${arg_GLOB})
  if(sources)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE ${arg_LINK})
    plait_warnings(${name})
  endif()
endfunction()
