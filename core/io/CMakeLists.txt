plait_module(io plait::comm)

target_link_libraries(plait_io PRIVATE HDF5::HDF5 ZLIB::ZLIB)
if(PLAIT_HAS_LZF)
  target_compile_definitions(plait_io PRIVATE PLAIT_HAS_LZF)
  target_link_libraries(plait_io PRIVATE PlaitLzf::lzf)
endif()
