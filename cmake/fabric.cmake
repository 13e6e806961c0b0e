# fabtop-fabric, the only program that links the InfiniBand libraries.
pkg_check_modules(INFINIBAND REQUIRED IMPORTED_TARGET libibnetdisc libibmad libibumad)

file(GLOB helper_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backend/programs/fabric/helper/*.c)
add_library(fabric_helper STATIC ${helper_sources})
target_link_libraries(fabric_helper PUBLIC backend PkgConfig::INFINIBAND)

add_executable(fabtop-fabric ${PROJECT_SOURCE_DIR}/backend/programs/fabric/main.c)
target_link_libraries(fabtop-fabric PRIVATE fabric_helper)
# It may run as root, so it loads none of the backend's other libraries.
target_link_options(fabtop-fabric PRIVATE -Wl,--as-needed)
add_dependencies(fabtop fabtop-fabric)
