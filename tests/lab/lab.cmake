# The lab compiles its preloads when it first needs them. This holds them to the project's warnings.
file(GLOB preload_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/preload/*.c)
add_library(lab_preloads OBJECT ${preload_sources})
