add_subdirectory(language)
add_subdirectory(models)
