# libjitscope-jvm.so, which is installed for perf's users and also embedded in the program.
file(GLOB jdk_include_directories /usr/lib/jvm/*/include)
find_path(jdk_INCLUDE_DIR jvmticmlr.h HINTS $ENV{JAVA_HOME}/include ${jdk_include_directories}
  NO_CMAKE_FIND_ROOT_PATH) # they are the same for every processor
if(NOT jdk_INCLUDE_DIR)
  message(STATUS "Skipping the JVM agent: a JDK is missing (default-jdk-headless on Debian)")
  return()
endif()

set(frame_sources_for_aarch64 src/arch/common/traced_frame.c src/arch/aarch64/decoder.c
  src/arch/aarch64/frame_model.c src/arch/aarch64/uniform_frames.c)

# It is never sanitised, since the JVM is not.
file(GLOB agent_sources CONFIGURE_DEPENDS src/runtimes/hotspot/agent/*.c)
jitscope_add_parts(jitscope_agent_parts ${agent_sources} ${library_sources} src/base/map.c
  src/runtimes/hotspot/code_cache.c src/runtimes/hotspot/${processor}/compiled_frames.c
  ${frame_sources_for_${processor}}
  src/runtimes/hotspot/names.c src/runtimes/hotspot/structs.c)
target_include_directories(jitscope_agent_parts SYSTEM PRIVATE
  ${jdk_INCLUDE_DIR} ${jdk_INCLUDE_DIR}/linux)

# The JVM unloads an agent whose attach fails, even though an earlier one may have succeeded.
add_library(jitscope_agent MODULE $<TARGET_OBJECTS:jitscope_agent_parts>)
target_link_options(jitscope_agent PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/runtimes/hotspot/agent/jitscope-jvm.map
  LINKER:--gc-sections,--strip-debug,-z,nodelete)
# It names no C library and no symbol's version, so it loads on old glibc and on musl: see old_libc.c.
target_link_options(jitscope_agent PRIVATE -nodefaultlibs)
target_compile_options(jitscope_agent_parts PRIVATE -U_FORTIFY_SOURCE
  $<$<STREQUAL:${processor},aarch64>:-mno-outline-atomics>)
set_target_properties(jitscope_agent PROPERTIES OUTPUT_NAME jitscope-jvm)
install(TARGETS jitscope_agent LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT agent)

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(agent_file ${PROJECT_BINARY_DIR}/libjitscope-jvm.so)
set_source_files_properties(src/runtimes/hotspot/agent_file.c PROPERTIES
  COMPILE_DEFINITIONS "AGENT_TO_EMBED=\"${agent_file}\";PATH_TO_LIBRARIES=\"${to_libraries}\""
  OBJECT_DEPENDS ${agent_file})
add_dependencies(jitscope_core jitscope_agent)
