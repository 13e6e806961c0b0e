foreach(theme default light monochrome colorblind)
    fabtop_embed(tui theme_${theme} ${PROJECT_SOURCE_DIR}/themes/${theme}.ini)
endforeach()

# The table of keys leaves out the members that a key does not need.
set_source_files_properties(tui/console/keys.c PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
