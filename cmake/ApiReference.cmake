# The target api_reference, if Doxygen is installed: HTML in api/ of the build folder.
find_package(Doxygen 1.9.2 QUIET)
if(NOT DOXYGEN_FOUND)
  add_custom_target(api_reference VERBATIM
    COMMAND ${CMAKE_COMMAND} -E echo "Install Doxygen 1.9.2 or later, and configure again."
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

block()
  set(here ${CMAKE_CURRENT_LIST_DIR}/api_reference)
  file(GLOB roots ${PROJECT_SOURCE_DIR}/core/*/include)
  foreach(module patterns ml/language ml/models circuits neuro)
    list(APPEND roots ${PROJECT_SOURCE_DIR}/${module}/include)
  endforeach()

  set(DOXYGEN_HTML_OUTPUT api)
  set(DOXYGEN_USE_MDFILE_AS_MAINPAGE ${here}/index.md)
  set(DOXYGEN_STRIP_FROM_PATH ${roots} ${here})
  set(DOXYGEN_STRIP_FROM_INC_PATH ${roots})
  set(DOXYGEN_EXCLUDE_PATTERNS */include/plait/*/detail/*)
  set(DOXYGEN_EXCLUDE_SYMBOLS detail *::detail *::detail::* Kokkos Kokkos::* std std::*)
  set(DOXYGEN_FILTER_PATTERNS "\"*.hpp=awk -f '${here}/filter.awk'\"")
  set(DOXYGEN_VERBATIM_VARS DOXYGEN_FILTER_PATTERNS)
  set(DOXYGEN_EXTRACT_ALL YES)
  set(DOXYGEN_JAVADOC_AUTOBRIEF YES)
  set(DOXYGEN_SORT_MEMBER_DOCS NO)
  set(DOXYGEN_HIDE_FRIEND_COMPOUNDS YES)
  set(DOXYGEN_GENERATE_TREEVIEW YES)
  set(DOXYGEN_HAVE_DOT NO)
  set(DOXYGEN_QUIET YES)
  set(DOXYGEN_MACRO_EXPANSION YES)
  # The reference is that of a full build, whatever this one leaves out.
  set(DOXYGEN_PREDEFINED PLAIT_ENABLE_IO PLAIT_ENABLE_MPI KOKKOS_FUNCTION= KOKKOS_INLINE_FUNCTION=
    KOKKOS_FORCEINLINE_FUNCTION=)
  # These macros open `detail` first, which would take the comment that is meant for the function.
  list(APPEND DOXYGEN_PREDEFINED
    "PLAIT_ML_UNARY(name,F,Base,v):=template <Operand A> auto name(const A& a) {}"
    "PLAIT_ML_BINARY(name,F,Base,v):=template <class A, class B> auto name(const A& a, const B& b) {}")
  doxygen_add_docs(api_reference ${here}/index.md ${roots}
    COMMENT "Writing ${PROJECT_BINARY_DIR}/api/index.html")
endblock()
