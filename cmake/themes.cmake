foreach(theme default light monochrome colorblind)
    fabtop_embed(tui theme_${theme} ${PROJECT_SOURCE_DIR}/themes/${theme}.ini)
endforeach()
