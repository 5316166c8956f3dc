function(plait_warnings target)
  # Options are set by designated initialisers, which leave fields out on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<BOOL:${PLAIT_WARNINGS_AS_ERRORS}>:-Werror>)
  # nvcc only warns of a host call in a KOKKOS_FUNCTION, and builds a kernel without it. The
  # nvcc_wrapper of Kokkos 3 would hand `-Werror cross-execution-space-call` to the host compiler.
  # Only targets that use Kokkos are sent to nvcc.
  if(kokkos_backend STREQUAL CUDA AND Kokkos_CXX_COMPILER_ID STREQUAL NVIDIA)
    set(uses_kokkos "$<IN_LIST:KOKKOS_DEPENDENCE,$<TARGET_PROPERTY:COMPILE_DEFINITIONS>>")
    target_compile_options(${target} PRIVATE
      "$<${uses_kokkos}:SHELL:-Xcudafe --diag_error=20011 -Xcudafe --diag_error=20014>")
  endif()
  # The device pass does not see the host's code, which may be all that reads a member.
  if(kokkos_backend MATCHES "HIP|SYCL")
    target_compile_options(${target} PRIVATE -Wno-unused-private-field)
  endif()
  # On Arm, GCC notes every small struct that version 9 would have passed otherwise.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    target_compile_options(${target} PRIVATE -Wno-psabi)
  endif()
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

# What a user gets: the libraries and, if there is one, the command.
add_custom_target(plait_product)

# plait_module(name [dependencies...] [WITHOUT regex]): the target plait::name from include/ and
# src/, less the files that match.
function(plait_module name)
  cmake_parse_arguments(arg "" WITHOUT "" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/*.cpp)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.hpp)
  if(arg_WITHOUT)
    list(FILTER sources EXCLUDE REGEX ${arg_WITHOUT})
    list(FILTER headers EXCLUDE REGEX ${arg_WITHOUT})
  endif()
  add_library(plait_${name} STATIC ${sources})
  add_library(plait::${name} ALIAS plait_${name})
  add_dependencies(plait_product plait_${name})
  set_target_properties(plait_${name} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD_MODE GROUP)
  plait_unity_groups(${sources})
  target_compile_features(plait_${name} PUBLIC cxx_std_20)
  target_sources(plait_${name} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  target_include_directories(plait_${name} PRIVATE src)
  target_link_libraries(plait_${name} PUBLIC ${arg_UNPARSED_ARGUMENTS} PRIVATE fmt::fmt)
  # A switch that forgets an enumerator, such as a new kind of layer, is always an error.
  target_compile_options(plait_${name} PRIVATE -Werror=switch)
  # In position-independent code, GCC would otherwise inline no function that is not marked so.
  target_compile_options(plait_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  plait_warnings(plait_${name})
  install(TARGETS plait_${name} EXPORT plait_${name} FILE_SET HEADERS)
  set_property(GLOBAL APPEND PROPERTY PLAIT_COMPONENTS ${name})
endfunction()

# src/files/ is a batch of its own, so that a program that only computes links none of it. So is
# src/sorting/, since Highway 1.0 takes milliseconds to load.
function(plait_unity_groups)
  set(count 0)
  foreach(source ${ARGN})
    if(source MATCHES "^src/(files|sorting)/")
      set(group ${CMAKE_MATCH_1})
    else()
      math(EXPR group "${count} / ${CMAKE_UNITY_BUILD_BATCH_SIZE}")
      math(EXPR count "${count} + 1")
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP batch_${group})
  endforeach()
endfunction()

# plait_strand(name NEEDS targets... FILES_NEED target FILE_HEADERS headers...): a module whose
# src/files/, and those headers, are left out of a build without io.
function(plait_strand name)
  cmake_parse_arguments(arg "" FILES_NEED "NEEDS;FILE_HEADERS" ${ARGN})
  if(PLAIT_ENABLE_IO)
    plait_module(${name} ${arg_NEEDS} ${arg_FILES_NEED})
    target_link_libraries(plait_${name} PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  else()
    list(JOIN arg_FILE_HEADERS "|" headers)
    plait_module(${name} ${arg_NEEDS} WITHOUT "^src/files/|/${name}/(${headers})$")
  endif()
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
