plait_module(media plait::io)

# It implements io's private interface of sources, and io finds it by this symbol.
target_include_directories(plait_media PRIVATE ../io/src)
target_link_options(plait_media INTERFACE LINKER:-u,plait_media_codecs)

foreach(codec PNG JPEG TIFF)
  if(PLAIT_HAS_${codec})
    target_compile_definitions(plait_media PRIVATE PLAIT_HAS_${codec})
    target_link_libraries(plait_media PRIVATE ${codec}::${codec})
  endif()
endforeach()

if(PLAIT_HAS_EXIF)
  target_compile_definitions(plait_media PRIVATE PLAIT_HAS_EXIF)
  target_link_libraries(plait_media PRIVATE PlaitExif::exif)
endif()

# FFmpeg is loaded at run time, so a program needs only to know where to look.
if(PLAIT_HAS_FFMPEG)
  target_compile_definitions(plait_media PRIVATE PLAIT_HAS_FFMPEG)
  target_include_directories(plait_media SYSTEM PRIVATE ${PlaitVideo_INCLUDE_DIRS})
  target_link_libraries(plait_media PRIVATE ${CMAKE_DL_LIBS})
  foreach(folder IN LISTS PlaitVideo_LIBRARY_DIRS)
    if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      target_link_options(plait_media INTERFACE LINKER:-rpath,${folder})
    endif()
  endforeach()
endif()
