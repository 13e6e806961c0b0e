pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(FABTOP_PYTHON python3 HINTS /usr/bin)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# What the C tests share, and the helper's and agent's code without their mains.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC FABTOP_SOURCE="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC fabric_helper
                      agent_program tui PkgConfig::CMOCKA)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME unit/${name} COMMAND ${name})
    set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

# Without libFuzzer a fuzz target runs once over its corpus, as a regression test.
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/fuzz_*.c)
add_library(fuzz_replay STATIC fuzz/replay.c)
target_link_libraries(fuzz_replay PUBLIC test_support)
foreach(source ${fuzz_targets})
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE fuzz_ "" corpus ${name})
    add_executable(${name} ${source})
    if(FABTOP_FUZZ)
        target_link_libraries(${name} PRIVATE test_support -fsanitize=fuzzer)
    else()
        target_link_libraries(${name} PRIVATE fuzz_replay)
        add_test(NAME fuzz/${name} COMMAND ${name} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus/${corpus})
        set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz TIMEOUT 300)
    endif()
endforeach()

file(GLOB programs CONFIGURE_DEPENDS bench/bench_*.c tools/tool_*.c)
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
endforeach()

pkg_check_modules(LIBSSH IMPORTED_TARGET libssh)
if(LIBSSH_FOUND)
    add_executable(crowd standins/crowd.c)
    target_link_libraries(crowd PRIVATE backend PkgConfig::LIBSSH)
endif()
add_executable(sleepers lab/sleepers.c)

include(lab/lab.cmake)

file(GLOB system_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} system/test_*.py screens/test_*.py)
foreach(source ${system_tests})
    string(REPLACE .py "" name ${source})
    add_test(NAME ${name} COMMAND ${FABTOP_PYTHON} -B -m pytest -q -rs -p no:cacheprovider tests/${source}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES LABELS system TIMEOUT 600
                         ENVIRONMENT FABTOP_BIN=${PROJECT_BINARY_DIR}/bin)
endforeach()
