# Debian 12 does not sign return addresses, but most newer distributions do.
if(processor STREQUAL aarch64)
  set(protection -mbranch-protection=standard)
endif()

# Programs with known profiles. They are never sanitised: their stacks are what is tested.
function(add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;OPTIONS;LIBRARIES")
  add_executable(${name} ${program_SOURCES})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -O2 -g -Wall -Wextra -fno-builtin ${program_OPTIONS}
    ${protection} $<$<BOOL:${JITSCOPE_WERROR}>:-Werror>)
  target_link_libraries(${name} PRIVATE Threads::Threads ${program_LIBRARIES})
endfunction()

set(frame_pointers -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer)
file(GLOB jit_sources CONFIGURE_DEPENDS programs/jit/*.c)
list(FILTER jit_sources EXCLUDE REGEX "/(${other_processors})[.]c$")
add_test_program(testjit SOURCES ${jit_sources} OPTIONS ${frame_pointers})
add_test_program(native_fp SOURCES programs/native.c OPTIONS ${frame_pointers})
add_test_program(native SOURCES programs/native.c OPTIONS -fomit-frame-pointer)
# Two programs with the same layout and different names, with and without build ids.
foreach(twin castor pollux)
  add_test_program(${twin} SOURCES programs/twin.c OPTIONS ${frame_pointers} -DTWIN=${twin})
  add_test_program(${twin}_no_id SOURCES programs/twin.c OPTIONS ${frame_pointers} -DTWIN=${twin}
    LIBRARIES -Wl,--build-id=none)
endforeach()
add_test_program(deny_call SOURCES programs/deny_call.c)
add_test_program(inlined SOURCES programs/inlined.c)
target_compile_options(inlined PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-var-tracking>) # ten times as fast
add_test_program(announcer SOURCES programs/announcer.c LIBRARIES jitscope::jitscope_static)
add_test_program(announce_cost SOURCES programs/announce_cost.c LIBRARIES jitscope::jitscope)
add_test_program(object_loader SOURCES programs/object_loader.c LIBRARIES jitscope::object_static)
add_library(failing_malloc MODULE programs/failing_malloc.c)
target_link_libraries(failing_malloc PRIVATE jitscope_warnings)
add_library(loaded_object MODULE programs/loaded.c)
target_compile_options(loaded_object PRIVATE -O2 -g -fomit-frame-pointer)
target_link_options(loaded_object PRIVATE -nostdlib)
# The tests compile these themselves. They are here for the compiler's warnings and the linter.
add_library(test_sources OBJECT programs/drops_privileges.c programs/llvm_workload.c
  programs/loaded.c programs/same_name.c)
target_compile_options(test_sources PRIVATE -fomit-frame-pointer -Wall -Wextra
  $<$<BOOL:${JITSCOPE_WERROR}>:-Werror>)

# The rest is written for x86-64's instructions.
if(NOT processor STREQUAL x86_64)
  return()
endif()
add_test_program(crowd SOURCES programs/crowd.c OPTIONS ${frame_pointers})
add_test_program(stacks SOURCES programs/stacks.c OPTIONS -fomit-frame-pointer)
add_test_program(moved_stacks SOURCES programs/stacks.c OPTIONS -DHAS_HUGE_TEXT)
add_test_program(skid SOURCES programs/skid.c)
add_test_program(interrupted SOURCES programs/interrupted.c OPTIONS -fomit-frame-pointer)
add_test_program(interrupted_fp SOURCES programs/interrupted.c OPTIONS ${frame_pointers})
add_test_program(reporter SOURCES programs/reporter.c LIBRARIES jitscope::jitscope_static)

find_library(cmocka_LIBRARY cmocka)
if(cmocka_LIBRARY)
  file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
  add_executable(unit_tests ${unit_sources})
  target_link_libraries(unit_tests PRIVATE jitscope_core jitscope::object_static ${cmocka_LIBRARY})
  # The library's tests make these fail, and announce an object.
  target_link_options(unit_tests PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=vasprintf,--wrap=realpath)
  set_source_files_properties(unit/library_allocation_test.c PROPERTIES
    COMPILE_DEFINITIONS LOADED_OBJECT="$<TARGET_FILE:loaded_object>")
  add_dependencies(unit_tests loaded_object)
  add_test(NAME unit COMMAND unit_tests)
else()
  message(STATUS "Skipping the unit tests: cmocka is missing (libcmocka-dev on Debian)")
endif()

find_program(pytest_PROGRAM NAMES pytest-3 pytest)
if(pytest_PROGRAM)
  add_test(NAME end_to_end COMMAND ${pytest_PROGRAM} ${CMAKE_CURRENT_SOURCE_DIR}/e2e
    --build ${PROJECT_BINARY_DIR} -k "not test_unit")
else()
  message(STATUS "Skipping the end-to-end tests: pytest is missing (python3-pytest on Debian)")
endif()
