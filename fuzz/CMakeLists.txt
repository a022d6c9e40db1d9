# One libFuzzer program for each NAME_fuzzer.c. tools/fuzz builds and runs them.
file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.c)
file(GLOB helper_sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM helper_sources ${fuzzer_sources})

if(NOT JITSCOPE_FUZZ)
  # For the compiler's warnings and the linter.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzzer_sources} ${helper_sources})
  target_link_libraries(fuzz_sources PRIVATE jitscope_settings jitscope_dependencies)
  target_include_directories(fuzz_sources PRIVATE ../tools)
  if(JITSCOPE_WERROR)
    set_target_properties(fuzz_sources PROPERTIES EXCLUDE_FROM_ALL OFF)
  endif()
  return()
endif()

add_library(fuzz_helpers OBJECT ${helper_sources})
target_link_libraries(fuzz_helpers PUBLIC replay_core)
foreach(source IN LISTS fuzzer_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_helpers)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=io_reopen_regular)
endforeach()
