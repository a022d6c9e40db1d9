# libjitscope and libjitscope-object, shared and static, with their pkg-config and CMake packages.
include(CMakePackageConfigHelpers)

file(GLOB library_sources CONFIGURE_DEPENDS src/lib/*.c)
list(APPEND library_sources
  src/base/buffer.c src/base/cursor.c src/base/io.c src/base/memory.c src/base/sort.c
  src/formats/cfi.c src/formats/eh_frame.c src/formats/eh_frame_writer.c src/formats/proc_stat.c)
set(object_library_sources
  src/lib_object/announce_object.c
  src/base/buffer.c src/base/cursor.c src/base/interner.c src/base/path.c src/base/map.c src/base/memory.c
  src/base/sort.c src/formats/cfi.c src/formats/eh_frame.c src/formats/eh_frame_writer.c
  src/symbols/debug_info.c src/symbols/jit_object.c src/symbols/relocation.c)

function(jitscope_add_parts target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PUBLIC include)
  target_link_libraries(${target} PRIVATE jitscope_settings)
  # Link-time optimisation would leave no machine code for the partial link below.
  target_compile_options(${target} PRIVATE -fno-lto -ffunction-sections)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)
endfunction()

# Makes the targets jitscope::NAME and jitscope::NAME_static.
function(jitscope_add_library name file version_script description)
  cmake_parse_arguments(PARSE_ARGV 4 given "" "REQUIRES;PRIVATE_FLAGS" "SOURCES")
  set(parts jitscope_${name}_parts)
  jitscope_add_parts(${parts} ${given_SOURCES})
  target_link_libraries(${parts} PRIVATE jitscope_sanitizers)

  add_library(jitscope_${name}_shared SHARED $<TARGET_OBJECTS:${parts}>)
  target_link_options(jitscope_${name}_shared PRIVATE
    LINKER:--version-script=${version_script},--gc-sections)
  target_link_libraries(jitscope_${name}_shared PRIVATE $<BUILD_INTERFACE:jitscope_sanitizers>)
  set_target_properties(jitscope_${name}_shared PROPERTIES
    EXPORT_NAME ${name} SOVERSION 1 LINK_DEPENDS ${version_script})

  # One object in which only the API is global, so that no name of ours meets one of the JIT's.
  set(joined ${PROJECT_BINARY_DIR}/${file}.o)
  add_custom_command(OUTPUT ${joined}
    COMMAND ${CMAKE_LINKER} -r -o ${joined} $<TARGET_OBJECTS:${parts}>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${joined}
    DEPENDS ${parts} $<TARGET_OBJECTS:${parts}> COMMENT "" COMMAND_EXPAND_LISTS VERBATIM)
  add_library(jitscope_${name}_static STATIC ${joined})
  target_link_libraries(jitscope_${name}_static PRIVATE $<BUILD_INTERFACE:jitscope_sanitizers>)
  set_target_properties(jitscope_${name}_static PROPERTIES
    EXPORT_NAME ${name}_static LINKER_LANGUAGE C)

  foreach(kind shared static)
    set(target jitscope_${name}_${kind})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file})
    target_include_directories(${target} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    get_target_property(export_name ${target} EXPORT_NAME)
    add_library(jitscope::${export_name} ALIAS ${target})
    install(TARGETS ${target} EXPORT jitscope ARCHIVE COMPONENT headers
      LIBRARY COMPONENT libraries NAMELINK_COMPONENT headers)
  endforeach()

  # Relative to the file itself, so that `cmake --install --prefix` works.
  file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/jitscope.pc.in ${file}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${file}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT headers)
endfunction()

jitscope_add_library(jitscope jitscope ${PROJECT_SOURCE_DIR}/src/lib/jitscope.map
  "Announces a JIT's code to profilers"
  SOURCES ${library_sources} PRIVATE_FLAGS -pthread)
target_link_libraries(jitscope_jitscope_shared PRIVATE Threads::Threads)
target_link_libraries(jitscope_jitscope_static PRIVATE Threads::Threads)

find_library(dw_LIBRARY dw)
find_library(elf_LIBRARY elf)
find_path(dw_INCLUDE_DIR elfutils/libdw.h)
if(dw_LIBRARY AND elf_LIBRARY AND dw_INCLUDE_DIR)
  jitscope_add_library(object jitscope-object
    ${PROJECT_SOURCE_DIR}/src/lib_object/jitscope-object.map
    "Announces a JIT's ELF objects to profilers"
    SOURCES ${object_library_sources} REQUIRES jitscope PRIVATE_FLAGS "-ldw -lelf")
  target_include_directories(jitscope_object_parts SYSTEM PRIVATE ${dw_INCLUDE_DIR})
  target_link_libraries(jitscope_object_shared PUBLIC jitscope_jitscope_shared
    PRIVATE ${dw_LIBRARY} ${elf_LIBRARY})
  target_link_libraries(jitscope_object_static PUBLIC jitscope_jitscope_static PRIVATE dw elf)
  set_target_properties(jitscope_object_shared PROPERTIES INSTALL_RPATH $ORIGIN)
else()
  message(STATUS "Skipping libjitscope-object: libdw is missing (libdw-dev on Debian)")
endif()

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/jitscope)
write_basic_package_version_file(jitscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES include/jitscope.h include/jitscope_llvm.h TYPE INCLUDE COMPONENT headers)
install(FILES cmake/jitscope-config.cmake ${PROJECT_BINARY_DIR}/jitscope-config-version.cmake
  DESTINATION ${package_directory} COMPONENT headers)
install(EXPORT jitscope NAMESPACE jitscope:: FILE jitscope-targets.cmake
  DESTINATION ${package_directory} COMPONENT headers)
