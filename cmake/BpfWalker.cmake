# The BPF walker, which is embedded in the program. Without it there are still `dwarf` and `fp`.
find_program(bpf_COMPILER NAMES clang clang-14 clang-19)
find_library(bpf_LIBRARY bpf)
find_path(bpf_INCLUDE_DIR bpf/bpf_helpers.h)
if(NOT bpf_COMPILER OR NOT bpf_LIBRARY OR NOT bpf_INCLUDE_DIR)
  message(STATUS "Skipping the BPF walker: clang or libbpf is missing (libbpf-dev on Debian)")
  return()
endif()

set(bpf_object ${PROJECT_BINARY_DIR}/walker.bpf.o)
set(bpf_source ${PROJECT_SOURCE_DIR}/src/bpf/walker.bpf.c)
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE bpf_includes)
add_custom_command(OUTPUT ${bpf_object}
  COMMAND ${bpf_COMPILER} -target bpf -mcpu=v3 -O2 -g -ffreestanding -D__${processor}__
    -Wall -Wextra -Wconversion $<$<BOOL:${JITSCOPE_WERROR}>:-Werror>
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=.
    -I${PROJECT_SOURCE_DIR}/src -idirafter${bpf_INCLUDE_DIR} ${bpf_includes}
    -MD -MF ${bpf_object}.d -c ${bpf_source} -o ${bpf_object}
  DEPENDS ${bpf_source} DEPFILE ${bpf_object}.d COMMENT "" COMMAND_EXPAND_LISTS VERBATIM)
set_source_files_properties(src/capture/bpf_walker.c src/capture/kernel_facts.c
  src/capture/kernel_lookup.c PROPERTIES
  COMPILE_DEFINITIONS "WALKER_TO_EMBED=\"${bpf_object}\"" OBJECT_DEPENDS ${bpf_object})
target_link_libraries(jitscope_core PUBLIC ${bpf_LIBRARY})
target_include_directories(jitscope_core SYSTEM PRIVATE ${bpf_INCLUDE_DIR})
