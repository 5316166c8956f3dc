# liblzf. Defines PlaitLZF::lzf.
plait_import_library(LZF lzf lzf.h)
