# fabtop-agent is pushed to nodes that share no library with this host, so it is static. With musl it is a tenth
# of the size. CMake has one C compiler to a project, hence the commands by hand.
find_program(FABTOP_MUSL_GCC musl-gcc)
option(FABTOP_CROSS_AGENTS "Build the agent for other architectures too, where their compilers are found" ON)

set(agent_main ${PROJECT_SOURCE_DIR}/backend/programs/agent/main.c)
file(GLOB request_sources CONFIGURE_DEPENDS backend/programs/agent/requests/*.c)
file(GLOB_RECURSE agent_headers CONFIGURE_DEPENDS backend/programs/agent/*.h backend/base/*.h backend/model/*.h
     backend/model/*.def)

# `machine` is as `uname -m` prints it.
function(fabtop_agent machine compiler program)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/agent/${machine} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    foreach(source ${agent_main} ${request_sources} ${collector_sources} ${FABTOP_LIBC_SOURCES})
        file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/backend ${source})
        string(MAKE_C_IDENTIFIER ${name} name)
        set(object ${PROJECT_BINARY_DIR}/agent/${machine}/${name}.o)
        add_custom_command(OUTPUT ${object} DEPENDS ${source} ${agent_headers} VERBATIM
                           COMMAND ${compiler} -std=c11 -O2 -D_GNU_SOURCE ${FABTOP_WARNINGS}
                                   -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables
                                   -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -I${PROJECT_SOURCE_DIR}/backend
                                   -c ${source} -o ${object})
        list(APPEND objects ${object})
    endforeach()

    set(path ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program})
    add_custom_command(OUTPUT ${path} DEPENDS ${objects} VERBATIM
                       COMMAND ${compiler} -static -s -Wl,--gc-sections -o ${path} ${objects} -pthread -lm)
    add_custom_target(agent_${machine} ALL DEPENDS ${path})
    fabtop_embed(backend agent_${machine} ${path})
    add_dependencies(backend agent_${machine})
    set(FABTOP_AGENTS ${FABTOP_AGENTS} ${path} PARENT_SCOPE)
    set(agent_declarations
        "${agent_declarations}extern const unsigned char agent_${machine}[];\nextern const size_t agent_${machine}_size;\n"
        PARENT_SCOPE)
    set(agent_rows "${agent_rows}{\"${machine}\", agent_${machine}, &agent_${machine}_size}, " PARENT_SCOPE)
endfunction()

if(FABTOP_MUSL_GCC)
    fabtop_agent(${CMAKE_SYSTEM_PROCESSOR} ${FABTOP_MUSL_GCC} fabtop-agent)
else()
    fabtop_agent(${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_C_COMPILER} fabtop-agent)
endif()

foreach(machine x86_64 aarch64 ppc64le)
    if(machine STREQUAL CMAKE_SYSTEM_PROCESSOR OR NOT FABTOP_CROSS_AGENTS OR FABTOP_SANITIZE OR FABTOP_FUZZ)
        continue()
    endif()
    string(REPLACE ppc powerpc compiler ${machine}-linux-gnu-gcc)
    find_program(FABTOP_GCC_${machine} ${compiler})
    set(libc "")
    if(EXISTS ${FABTOP_GCC_${machine}})
        execute_process(COMMAND ${FABTOP_GCC_${machine}} -print-file-name=libc.a OUTPUT_VARIABLE libc)
    endif()
    if(libc MATCHES "^/")
        fabtop_agent(${machine} ${FABTOP_GCC_${machine}} fabtop-agent-${machine})
    else()
        message(NOTICE "There is no ${compiler} with a static C library, so ${machine} nodes will get the shell agent.")
    endif()
endforeach()

configure_file(cmake/agents.c.in embedded/agents.c @ONLY)
target_sources(backend PRIVATE ${PROJECT_BINARY_DIR}/embedded/agents.c)

# The same code with the project's compiler, for the unit tests and the linter.
add_library(agent_program STATIC EXCLUDE_FROM_ALL ${request_sources})
target_link_libraries(agent_program PUBLIC backend)
add_library(agent_main OBJECT EXCLUDE_FROM_ALL ${agent_main})
