# fabtop_embed(TARGET SYMBOL FILE) compiles a file into a target as
#   const unsigned char SYMBOL[];  const size_t SYMBOL_size;
# with a NUL after the last byte. This file is also the script that does it.
if(CMAKE_SCRIPT_MODE_FILE)
    file(READ ${INPUT} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(WRITE ${OUTPUT} "#include <stddef.h>\nconst unsigned char ${SYMBOL}[] = {${bytes}0};\n"
                         "const size_t ${SYMBOL}_size = sizeof(${SYMBOL}) - 1;\n")
    return()
endif()

function(fabtop_embed target symbol input)
    set(output ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
    set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
    add_custom_command(OUTPUT ${output} DEPENDS ${input} ${script} VERBATIM
                       COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output} -DSYMBOL=${symbol} -P ${script})
    target_sources(${target} PRIVATE ${output})
endfunction()
