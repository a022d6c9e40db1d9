# The libraries that jitscope links, as the target jitscope_dependencies.
add_library(jitscope_dependencies INTERFACE)

function(jitscope_require_headers library header debian_package)
  find_path(${library}_INCLUDE_DIR ${header})
  if(NOT ${library}_INCLUDE_DIR)
    message(FATAL_ERROR "lib${library} is missing. On Debian, install ${debian_package}.")
  endif()
  target_include_directories(jitscope_dependencies SYSTEM INTERFACE ${${library}_INCLUDE_DIR})
endfunction()

function(jitscope_require library header debian_package)
  jitscope_require_headers(${library} ${header} ${debian_package})
  find_library(${library}_LIBRARY ${library} REQUIRED)
  target_link_libraries(jitscope_dependencies INTERFACE ${${library}_LIBRARY})
endfunction()

jitscope_require(dw elfutils/libdw.h libdw-dev)
jitscope_require(elf gelf.h libelf-dev)
jitscope_require(Zydis Zydis/Zydis.h libzydis-dev)
jitscope_require(iberty libiberty/demangle.h libiberty-dev)
jitscope_require(yajl yajl/yajl_gen.h libyajl-dev)
jitscope_require(zstd zstd.h libzstd-dev)
jitscope_require(deflate libdeflate.h libdeflate-dev)
jitscope_require(lzma lzma.h liblzma-dev)
jitscope_require(z zlib.h zlib1g-dev)
jitscope_require(minizip minizip/unzip.h libminizip-dev)
jitscope_require(ncursesw curses.h libncurses-dev)
jitscope_require(tinfo term.h libncurses-dev)

# These two are loaded only when they are needed, since that takes longer than a brief recording.
jitscope_require_headers(curl curl/curl.h libcurl4-openssl-dev)
jitscope_require_headers(capstone capstone/capstone.h libcapstone-dev)

target_link_libraries(jitscope_dependencies INTERFACE Threads::Threads m resolv ${CMAKE_DL_LIBS})
