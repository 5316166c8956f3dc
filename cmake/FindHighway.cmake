# The library of Highway's that holds vqsort.
plait_import_library(Highway hwy_contrib hwy/contrib/sort/vqsort.h)
