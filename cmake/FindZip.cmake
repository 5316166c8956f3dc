# libzip. Defines PlaitZip::zip.
plait_import_library(Zip zip zip.h)
