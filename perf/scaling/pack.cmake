# Usage: cmake -DOUTPUT=FILE -DWORK=FOLDER -DPRESET=NAME -P pack.cmake
# Packs this folder into one file that Python runs: a zip archive behind a line that starts Python.
set(checkout ${CMAKE_CURRENT_LIST_DIR}/../..)
if(EXISTS ${checkout}/.git)
  execute_process(COMMAND git -C ${checkout} describe --always --dirty
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT commit)
  set(commit unknown)
endif()

file(REMOVE_RECURSE ${WORK})
file(GLOB modules RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.py)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/ DESTINATION ${WORK})
file(WRITE ${WORK}/build.json "{\"preset\": \"${PRESET}\", \"commit\": \"${commit}\"}\n")
file(WRITE ${WORK}/start "#!/usr/bin/env python3\n")
execute_process(COMMAND ${CMAKE_COMMAND} -E tar cf tool.zip --format=zip ${modules} build.json
  WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} -E cat start tool.zip OUTPUT_FILE ${WORK}/tool
  WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY)
file(CHMOD ${WORK}/tool PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
cmake_path(GET OUTPUT PARENT_PATH folder)
file(MAKE_DIRECTORY ${folder})
file(RENAME ${WORK}/tool ${OUTPUT})
