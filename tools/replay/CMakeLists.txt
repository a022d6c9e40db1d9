# The developer's command behind tests/replay. The fuzzer uses the part that replays.
add_library(replay_core STATIC case.c case_module.c case_process.c play.c recorder.c)
target_include_directories(replay_core PUBLIC ..)
target_link_libraries(replay_core PUBLIC jitscope_core)
if(JITSCOPE_FUZZ)
  return()
endif()

add_executable(replay capture.c main.c reduce.c tracee.c)
target_link_libraries(replay PRIVATE replay_core)
# So that saving a case sees which parts of a file are read.
target_link_options(replay PRIVATE
  LINKER:--wrap=elf_file_read,--wrap=module_find_export,--wrap=module_find_variable
  LINKER:--wrap=module_search_for_variable)
