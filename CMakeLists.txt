cmake_minimum_required(VERSION 3.21)
project(jitscope VERSION 0.1.0 LANGUAGES C)

# A project that includes this one gets only the libraries, and needs only what they need.
option(JITSCOPE_PROGRAM "Build the profiler, and not only the libraries" ${PROJECT_IS_TOP_LEVEL})
option(JITSCOPE_TESTS "Build the tests and the examples" ${JITSCOPE_PROGRAM})
option(JITSCOPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(JITSCOPE_FUZZ "Build only the fuzz targets, with clang's libFuzzer and sanitisers" OFF)
option(JITSCOPE_WERROR "Treat compiler warnings as errors" OFF)

set(processor ${CMAKE_SYSTEM_PROCESSOR})
set(other_processors x86_64 aarch64)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT processor IN_LIST other_processors)
  message(FATAL_ERROR "jitscope runs on Linux, on x86-64 and aarch64 only")
endif()
list(REMOVE_ITEM other_processors ${processor})
list(JOIN other_processors | other_processors)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
find_package(Threads REQUIRED)

add_library(jitscope_warnings INTERFACE)
target_compile_definitions(jitscope_warnings INTERFACE
  _GNU_SOURCE JITSCOPE_VERSION="${PROJECT_VERSION}")
target_compile_options(jitscope_warnings INTERFACE
  -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes
  -Wmissing-prototypes -Wundef -Wvla -fstack-protector-strong -fsigned-char
  $<$<BOOL:${JITSCOPE_WERROR}>:-Werror>)

add_library(jitscope_sanitizers INTERFACE)
if(JITSCOPE_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "The fuzz targets need clang. Add -DCMAKE_C_COMPILER=clang.")
  endif()
  target_compile_options(jitscope_sanitizers INTERFACE -fsanitize=fuzzer-no-link)
endif()
if(JITSCOPE_SANITIZE OR JITSCOPE_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(jitscope_sanitizers INTERFACE ${sanitizers})
  target_link_options(jitscope_sanitizers INTERFACE ${sanitizers})
endif()

add_library(jitscope_settings INTERFACE)
target_include_directories(jitscope_settings INTERFACE src)
target_compile_options(jitscope_settings INTERFACE -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_libraries(jitscope_settings INTERFACE jitscope_warnings)

if(NOT JITSCOPE_FUZZ)
  include(cmake/Libraries.cmake)
endif()
if(NOT JITSCOPE_PROGRAM)
  return()
endif()
include(cmake/Dependencies.cmake)

# All that is not a command, a library for JITs, an agent or a BPF program. Any processor's code can
# be shown, but only this one's runtimes can be read.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER core_sources EXCLUDE REGEX "^src/(archive|cli|lib|lib_object)/|/agent/|[.]bpf[.]c$")
list(FILTER core_sources EXCLUDE REGEX "^src/runtimes/.*/(${other_processors})/")
add_library(jitscope_core STATIC ${core_sources})
target_link_libraries(jitscope_core PUBLIC jitscope_settings jitscope_sanitizers
  jitscope_dependencies)

set_source_files_properties(src/runtimes/ruby/ruby.c PROPERTIES
  OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/runtimes/ruby/ruby_hook.rb)
file(GLOB web_files CONFIGURE_DEPENDS web/*)
set_source_files_properties(src/exports/page.c PROPERTIES OBJECT_DEPENDS "${web_files}")

if(JITSCOPE_TESTS OR JITSCOPE_FUZZ)
  add_subdirectory(tools/replay)
  add_subdirectory(fuzz)
endif()
if(JITSCOPE_FUZZ)
  return()
endif()

include(cmake/BpfWalker.cmake)
include(cmake/JvmAgent.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(jitscope ${cli_sources})
target_link_libraries(jitscope PRIVATE jitscope_core)
include(cmake/Archive.cmake)
if(NOT CMAKE_CROSSCOMPILING)
  include(cmake/Packages.cmake)
endif()

file(COPY examples/demo.js DESTINATION examples)

enable_testing()
if(JITSCOPE_TESTS)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
