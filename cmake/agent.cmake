# fabtop-agent is pushed to nodes that share no library with this host, so it is static. With musl it is a tenth
# of the size. CMake has one C compiler to a project, hence the commands by hand.
find_program(FABTOP_MUSL_GCC musl-gcc)
if(FABTOP_MUSL_GCC)
    set(agent_compiler ${FABTOP_MUSL_GCC})
else()
    set(agent_compiler ${CMAKE_C_COMPILER})
endif()

set(agent_main ${PROJECT_SOURCE_DIR}/backend/programs/agent/main.c)
file(GLOB request_sources CONFIGURE_DEPENDS backend/programs/agent/requests/*.c)
file(GLOB_RECURSE agent_headers CONFIGURE_DEPENDS backend/programs/agent/*.h backend/base/*.h backend/model/*.h
     backend/model/*.def)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/agent ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
foreach(source ${agent_main} ${request_sources} ${collector_sources} ${FABTOP_LIBC_SOURCES})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/backend ${source})
    string(MAKE_C_IDENTIFIER ${name} name)
    set(object ${PROJECT_BINARY_DIR}/agent/${name}.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} ${agent_headers} VERBATIM
                       COMMAND ${agent_compiler} -std=c11 -O2 -D_GNU_SOURCE ${FABTOP_WARNINGS}
                               -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables
                               -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -I${PROJECT_SOURCE_DIR}/backend
                               -c ${source} -o ${object})
    list(APPEND agent_objects ${object})
endforeach()

set(FABTOP_AGENT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fabtop-agent)
add_custom_command(OUTPUT ${FABTOP_AGENT} DEPENDS ${agent_objects} VERBATIM
                   COMMAND ${agent_compiler} -static -s -Wl,--gc-sections -o ${FABTOP_AGENT} ${agent_objects}
                           -pthread -lm)
add_custom_target(agent ALL DEPENDS ${FABTOP_AGENT})
fabtop_embed(backend agent_binary ${FABTOP_AGENT})
add_dependencies(backend agent)

# The same code with the project's compiler, for the unit tests and the linter.
add_library(agent_program STATIC EXCLUDE_FROM_ALL ${request_sources})
target_link_libraries(agent_program PUBLIC backend)
add_library(agent_main OBJECT EXCLUDE_FROM_ALL ${agent_main})
