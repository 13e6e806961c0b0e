cmake_minimum_required(VERSION 3.16)
project(fabtop VERSION 0.1.0 LANGUAGES C DESCRIPTION "top for a whole HPC cluster")

option(FABTOP_WERROR "Treat compiler warnings as errors" OFF)
option(FABTOP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FABTOP_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions stay on in every build: a wrong value is worse than a stop.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

set(FABTOP_WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(FABTOP_WERROR)
    list(APPEND FABTOP_WARNINGS -Werror)
endif()
add_compile_options(${FABTOP_WARNINGS} -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GNU_SOURCE FABTOP_VERSION="${PROJECT_VERSION}")
include_directories(backend)

# Programs that can carry sanitizers link this; the static agent cannot.
add_library(sanitizers INTERFACE)
if(FABTOP_SANITIZE OR FABTOP_FUZZ)
    target_compile_options(sanitizers INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all
                           -fno-omit-frame-pointer -g -O1)
    target_link_options(sanitizers INTERFACE -fsanitize=address,undefined)
endif()
if(FABTOP_FUZZ)
    target_compile_options(sanitizers INTERFACE -fsanitize=fuzzer-no-link)
endif()

include(GNUInstallDirs)
include(cmake/embed.cmake)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(BACKEND REQUIRED IMPORTED_TARGET libuv>=1.40 libssh2>=1.9 libcrypto>=1.1.1
                  jansson>=2.11 expat>=2.2 libzstd>=1.4)
find_library(CSV_LIBRARY csv)
if(NOT CSV_LIBRARY)
    message(FATAL_ERROR "libcsv 3.0 or later is needed: libcsv-dev on Debian, libcsv-devel in EPEL")
endif()
pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw>=6.1)

# The part of base/ that needs only libc, which the helper and the agent use too.
set(FABTOP_LIBC_SOURCES mem.c error.c buf.c vec.c map.c text.c file.c frame.c)
list(TRANSFORM FABTOP_LIBC_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/backend/base/)

# Of the two small programs, the backend takes the protocols, and the collectors that `fabtop check` runs.
file(GLOB collector_sources CONFIGURE_DEPENDS backend/programs/agent/protocol.c backend/programs/agent/wire.c
     backend/programs/agent/collect/*.c)
file(GLOB backend_sources CONFIGURE_DEPENDS backend/programs/fabric/protocol.c backend/programs/fabric/topology*.c)
foreach(folder base config model sources rules actions record export reports check engine)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS backend/${folder}/*.c)
    list(APPEND backend_sources ${sources})
endforeach()
add_library(backend STATIC ${backend_sources} ${collector_sources})
target_link_libraries(backend PUBLIC PkgConfig::BACKEND ${CSV_LIBRARY} Threads::Threads sanitizers m)

file(GLOB tui_sources CONFIGURE_DEPENDS tui/*/*.c)
add_library(tui STATIC ${tui_sources} tui/choice.c tui/cli.c tui/collect.c tui/command.c tui/report.c)
target_include_directories(tui PUBLIC tui)
target_link_libraries(tui PUBLIC backend PkgConfig::CURSES)

add_executable(fabtop tui/main.c)
target_link_libraries(fabtop PRIVATE tui)

# These tables leave out the members that a row does not need.
set_source_files_properties(tui/console/keys.c backend/model/schema.c PROPERTIES
                            COMPILE_OPTIONS -Wno-missing-field-initializers)

include(cmake/fabric.cmake)
include(cmake/agent.cmake)
include(cmake/ssh.cmake)
include(cmake/themes.cmake)
include(cmake/packaging.cmake)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
