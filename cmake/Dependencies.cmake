# The libraries that jitscope links, as the target jitscope_dependencies.
add_library(jitscope_dependencies INTERFACE)

function(jitscope_require library header debian_package)
  find_library(${library}_LIBRARY ${library})
  find_path(${library}_INCLUDE_DIR ${header})
  if(NOT ${library}_LIBRARY OR NOT ${library}_INCLUDE_DIR)
    message(FATAL_ERROR "lib${library} is missing. On Debian, install ${debian_package}.")
  endif()
  target_link_libraries(jitscope_dependencies INTERFACE ${${library}_LIBRARY})
  target_include_directories(jitscope_dependencies SYSTEM INTERFACE ${${library}_INCLUDE_DIR})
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

# libcurl itself is loaded only for --push, since that takes longer than a brief recording.
find_path(curl_INCLUDE_DIR curl/curl.h)
if(NOT curl_INCLUDE_DIR)
  message(FATAL_ERROR "libcurl's headers are missing. On Debian, install libcurl4-openssl-dev.")
endif()
target_include_directories(jitscope_dependencies SYSTEM INTERFACE ${curl_INCLUDE_DIR})

target_link_libraries(jitscope_dependencies INTERFACE Threads::Threads m resolv ${CMAKE_DL_LIBS})
