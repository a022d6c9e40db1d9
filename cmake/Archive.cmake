# The target `archive`: a tarball that runs with no library of the host's.
if(JITSCOPE_SANITIZE)
  return()
endif()

set(loader_for_x86_64 /lib64/ld-linux-x86-64.so.2)
set(loader_for_aarch64 /lib/ld-linux-aarch64.so.1)
add_executable(launcher src/archive/launcher.c)
target_compile_definitions(launcher PRIVATE HOSTS_LOADER="${loader_for_${processor}}")
target_link_libraries(launcher PRIVATE jitscope_settings -static)
add_library(converters MODULE src/archive/converters.c)
target_link_libraries(converters PRIVATE jitscope_settings)
set_target_properties(converters PROPERTIES PREFIX "")

add_custom_target(archive
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/make-archive ${PROJECT_BINARY_DIR} "${CMAKE_SYSROOT}/"
    ${CMAKE_STRIP} ${PROJECT_BINARY_DIR}/jitscope-${PROJECT_VERSION}-linux-${processor}.tar.gz
  DEPENDS jitscope launcher converters VERBATIM)
