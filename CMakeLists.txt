cmake_minimum_required(VERSION 3.18)
project(jitscope VERSION 0.1.0 LANGUAGES C)

option(JITSCOPE_TESTS "Build the tests" ON)
option(JITSCOPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(JITSCOPE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "jitscope runs on Linux on x86-64 only")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

add_library(jitscope_settings INTERFACE)
target_compile_definitions(jitscope_settings INTERFACE
  _GNU_SOURCE JITSCOPE_VERSION="${PROJECT_VERSION}")
target_compile_options(jitscope_settings INTERFACE
  -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes
  -Wmissing-prototypes -Wundef -Wvla -fstack-protector-strong
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
  $<$<BOOL:${JITSCOPE_WERROR}>:-Werror>)
if(JITSCOPE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(jitscope_settings INTERFACE ${sanitizers})
  target_link_options(jitscope_settings INTERFACE ${sanitizers})
endif()

# Each of these folders includes only from those before it.
set(JITSCOPE_LAYERS base arch formats symbols unwind profile capture runtimes record views
  inspect)
list(TRANSFORM JITSCOPE_LAYERS REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE core_patterns)
file(GLOB core_sources CONFIGURE_DEPENDS ${core_patterns})
add_library(jitscope_core STATIC ${core_sources})
target_include_directories(jitscope_core PUBLIC src)
target_link_libraries(jitscope_core PUBLIC jitscope_settings jitscope_dependencies)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(jitscope ${cli_sources})
target_link_libraries(jitscope PRIVATE jitscope_core)
install(TARGETS jitscope)

file(COPY examples/demo.js DESTINATION examples)

enable_testing()
if(JITSCOPE_TESTS)
  add_subdirectory(tests)
endif()
