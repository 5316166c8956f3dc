# libexif. Defines PlaitExif::exif.
plait_import_library(Exif exif libexif/exif-data.h)
