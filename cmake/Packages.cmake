# Manual pages, completion and documents, and the .deb files that `cpack` makes of it all.
set(manual ${PROJECT_BINARY_DIR}/man1)
add_custom_command(OUTPUT ${manual}/jitscope.1.gz
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/make-manual $<TARGET_FILE:jitscope> ${manual}
  DEPENDS jitscope packaging/make-manual packaging/manual.awk COMMENT "" VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual}/jitscope.1.gz)

install(TARGETS jitscope COMPONENT program)
install(DIRECTORY ${manual} TYPE MAN COMPONENT program)
install(FILES packaging/libjitscope.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 COMPONENT headers)
install(FILES packaging/jitscope.bash RENAME jitscope
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT program)
# Debian's zsh looks in the second for packages, and every zsh in the first.
foreach(directory site-functions vendor-completions)
  install(FILES packaging/jitscope.zsh RENAME _jitscope
    DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${directory} COMPONENT program)
endforeach()
install(DIRECTORY docs/ TYPE DOC COMPONENT program)
install(FILES packaging/jitscope@.service DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples
  COMPONENT program)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The jitscope project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler for programs that generate code at run time")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME jitscope)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "The profiler, with its manual and shell completion.")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS libcapstone4)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_RECOMMENDS "libcurl4, jitscope-jvm-agent (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS "libc6-dbg, xdg-utils")
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_NAME libjitscope1)
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_LIBRARIES_DESCRIPTION "The libraries through which a JIT announces its code.")
set(CPACK_DEBIAN_HEADERS_PACKAGE_NAME libjitscope-dev)
set(CPACK_DEBIAN_HEADERS_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_HEADERS_DESCRIPTION "Headers, static libraries, and files for CMake and pkg-config.")
set(CPACK_DEBIAN_HEADERS_PACKAGE_DEPENDS "libjitscope1 (= ${PROJECT_VERSION}), libdw-dev")
set(CPACK_DEBIAN_AGENT_PACKAGE_NAME jitscope-jvm-agent)
set(CPACK_DEBIAN_AGENT_DESCRIPTION "The JVM agent, which perf can use too.")
include(CPack)
