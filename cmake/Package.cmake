# What `cmake --install` and CPack add to the modules' own files: the package for find_package.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Plait)

configure_package_config_file(cmake/PlaitConfig.cmake.in PlaitConfig.cmake
  INSTALL_DESTINATION ${package_dir})
# A program written against one release keeps working with every later one.
write_basic_package_version_file(PlaitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT PlaitTargets NAMESPACE plait:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/PlaitConfig.cmake ${PROJECT_BINARY_DIR}/PlaitConfigVersion.cmake
  cmake/PlaitLibraries.cmake DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  install(FILES README.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME plait-${PROJECT_VERSION}-${kokkos_backend}-${PLAIT_ARCH})
  string(TOLOWER ${CPACK_PACKAGE_FILE_NAME} CPACK_PACKAGE_FILE_NAME)
  set(CPACK_SOURCE_IGNORE_FILES /build/ /[.]git/ /[.]venv/)
  include(CPack)
endif()
