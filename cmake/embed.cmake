# fabtop_embed(TARGET SYMBOL FILE) compiles a file into a target as
#   const unsigned char SYMBOL[];  const size_t SYMBOL_size;
# with a NUL after the last byte.
function(fabtop_embed target symbol input)
    set(output ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.c.in ${output} @ONLY)
    set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS ${input})
    target_sources(${target} PRIVATE ${output})
endfunction()
