# cmake --install, and the .deb and .rpm that cpack makes of it.

# The manual, the completion and the example config are filled in from the table of options.
add_executable(fill_template packaging/fill_template.c)
target_link_libraries(fill_template PRIVATE tui)
set_target_properties(fill_template PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/packaging)

set(filled ${PROJECT_BINARY_DIR}/packaging)
foreach(name fabtop.1 fabtop.conf.5 fabtop.bash fabtop.conf)
    add_custom_command(OUTPUT ${filled}/${name}
                       COMMAND fill_template ${PROJECT_SOURCE_DIR}/packaging/${name}.in ${filled}/${name}
                       DEPENDS fill_template packaging/${name}.in)
    list(APPEND filled_files ${filled}/${name})
endforeach()
add_custom_target(manuals ALL DEPENDS ${filled_files})

# The programs share a folder, because fabtop looks for its helper beside itself.
install(PROGRAMS ${FABTOP_AGENTS} TYPE BIN)
install(TARGETS fabtop fabtop-fabric)
install(DIRECTORY themes DESTINATION ${CMAKE_INSTALL_DATADIR}/fabtop)
install(FILES ${filled}/fabtop.conf packaging/fabtop-alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/fabtop)
install(FILES ${filled}/fabtop.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${filled}/fabtop.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES packaging/fabtop-fabric.8 packaging/fabtop-agent.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES ${filled}/fabtop.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME fabtop)
install(DIRECTORY packaging/alerts DESTINATION ${CMAKE_INSTALL_DATADIR}/fabtop USE_SOURCE_PERMISSIONS)
install(FILES packaging/fabtop.service packaging/fabtop-record.service DESTINATION lib/systemd/system)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fabtop project")
set(CPACK_PACKAGE_VENDOR "The fabtop project")
set(CPACK_PACKAGE_DESCRIPTION "Shows InfiniBand errors, CPU frequencies, logins and jobs of a whole cluster
live, with a verdict for each fault. It needs no database, no daemon and
nothing installed on the nodes.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openssh-client)
set(scripts ${PROJECT_SOURCE_DIR}/packaging/scripts)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_REQUIRES openssh-clients)
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
# The agents for other architectures are no mistake.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __strip /bin/true
%define _build_id_links none")
set(CPACK_PACKAGE_RELOCATABLE OFF)
# Other packages own these.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/systemd /usr/lib/systemd/system /usr/share/bash-completion /usr/share/bash-completion/completions
    /usr/share/man /usr/share/man/man1 /usr/share/man/man5 /usr/share/man/man8)
include(CPack)
