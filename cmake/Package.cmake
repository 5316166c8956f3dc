# What `cmake --install` and CPack add to the modules' own files: the package for find_package.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Plait)

# Each component has its own file of targets, and the package knows which others it needs.
get_property(plait_components GLOBAL PROPERTY PLAIT_COMPONENTS)
foreach(component ${plait_components} core)
  get_target_property(libraries plait_${component} INTERFACE_LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX "^plait::")
  list(TRANSFORM libraries REPLACE "plait::" "")
  set(needs_${component} ${libraries})
  foreach(library ${libraries})
    list(APPEND needs_${component} ${needs_${library}})
  endforeach()
  list(REMOVE_DUPLICATES needs_${component})
  string(APPEND plait_needs "set(plait_needs_${component} ${needs_${component}})\n")
endforeach()
foreach(component ${plait_components})
  install(EXPORT plait_${component} NAMESPACE plait:: DESTINATION ${package_dir})
endforeach()

configure_package_config_file(cmake/PlaitConfig.cmake.in PlaitConfig.cmake
  INSTALL_DESTINATION ${package_dir})
# A program written against one release keeps working with every later one.
write_basic_package_version_file(PlaitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/PlaitConfig.cmake ${PROJECT_BINARY_DIR}/PlaitConfigVersion.cmake
  cmake/PlaitLibraries.cmake cmake/FindExif.cmake cmake/FindLZF.cmake cmake/FindZip.cmake
  cmake/FindHighway.cmake cmake/FindScotch.cmake
  DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  install(FILES README.md CHANGELOG.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
  # The manual links to them.
  install(DIRECTORY apps/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/apps)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME plait-${PROJECT_VERSION}-${kokkos_backend}-${PLAIT_ARCH})
  string(TOLOWER ${CPACK_PACKAGE_FILE_NAME} CPACK_PACKAGE_FILE_NAME)
  set(CPACK_SOURCE_IGNORE_FILES /build/ /[.]git/ /[.]venv/)
  include(CPack)
endif()
