plait_module(io plait::jobs)

target_link_libraries(plait_io PRIVATE HDF5::HDF5 ZLIB::ZLIB
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(PLAIT_HAS_LZF)
  target_compile_definitions(plait_io PRIVATE PLAIT_HAS_LZF)
  target_link_libraries(plait_io PRIVATE PlaitLZF::lzf)
endif()
if(PLAIT_HAS_ZIP)
  target_compile_definitions(plait_io PRIVATE PLAIT_HAS_ZIP)
  target_link_libraries(plait_io PRIVATE PlaitZip::zip)
endif()
