# zlib, libzip and expat. Those that are found are linked by their paths, which the installed package
# then names too. The others are built from source as `posterity_built_libraries`.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})

# find_package looks beside the PATH, as in an activated conda environment, and find_library does not.
# A package found there brings all its neighbours' headers, which hide the system's, so their libraries
# must come from there too.
foreach(folder ${Eigen3_DIR} ${nlohmann_json_DIR} ${tomlplusplus_DIR} ${CLI11_DIR} ${fmt_DIR}
    ${FastFloat_DIR} ${hwy_DIR})
  string(REGEX REPLACE "^(.*)/(lib|lib64|share)(/.*)?$" "\\1" prefix ${folder})
  if(EXISTS ${prefix}/include AND NOT prefix STREQUAL "/usr")
    list(APPEND CMAKE_PREFIX_PATH ${prefix})
  endif()
endforeach()

posterity_find_or_fetch(ZLIB https://gnupg.org/ftp/gcrypt/zlib/zlib-1.3.2.tar.gz
  bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16 1.2.11 MODULE)
posterity_find_or_fetch(Libzip https://libzip.org/download/libzip-1.12.1.tar.gz
  3b66fe92cbc768d8d4d16e1427bfb7399e15d9c2795c2fc482e7b30a6332a422 1.7 MODULE)
posterity_find_or_fetch(EXPAT
  https://github.com/libexpat/libexpat/releases/download/R_2_8_5/expat-2.8.5.tar.xz
  1e727b8933ec51a77a9a9d9afcf8e688bce45d907c13e36ab7393fe36e703182 2.4 MODULE)
if(ZLIB_source OR Libzip_source OR EXPAT_source)
  enable_language(C)
endif()

function(posterity_build_zlib)
  file(GLOB sources ${ZLIB_source}/*.c)
  list(FILTER sources EXCLUDE REGEX "/gz[a-z]*\\.c$") # Only for files, which we open ourselves.
  add_library(posterity_zlib STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(posterity_zlib SYSTEM PUBLIC ${ZLIB_source})
  # libzip looks for zlib again, and must find this one.
  add_library(ZLIB::ZLIB ALIAS posterity_zlib)
  export(TARGETS posterity_zlib FILE zlib-targets.cmake) # libzip exports what it links.
  set(ZLIB_INCLUDE_DIR ${ZLIB_source} PARENT_SCOPE)
  set(ZLIB_LIBRARY posterity_zlib PARENT_SCOPE)
endfunction()

function(posterity_build_libzip)
  foreach(option ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_BZIP2
      ENABLE_LZMA ENABLE_ZSTD BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES BUILD_DOC
      BUILD_SHARED_LIBS LIBZIP_DO_INSTALL)
    set(${option} OFF)
  endforeach()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  add_subdirectory(${Libzip_source} libzip EXCLUDE_FROM_ALL SYSTEM)
endfunction()

function(posterity_build_expat)
  foreach(option SHARED_LIBS BUILD_TOOLS BUILD_EXAMPLES BUILD_TESTS BUILD_DOCS ENABLE_INSTALL)
    set(EXPAT_${option} OFF CACHE BOOL "")
  endforeach()
  add_subdirectory(${EXPAT_source} expat EXCLUDE_FROM_ALL SYSTEM)
endfunction()

set(posterity_built_libraries "")
macro(posterity_use name target build)
  if(${name}_source)
    cmake_language(CALL ${build})
    list(APPEND posterity_built_libraries ${target})
    target_link_libraries(posterity_internals INTERFACE $<BUILD_INTERFACE:${target}>)
  else()
    target_include_directories(posterity_internals SYSTEM INTERFACE
      $<BUILD_INTERFACE:${${name}_INCLUDE_DIR}>)
    target_link_libraries(posterity_internals INTERFACE ${ARGN})
  endif()
endmacro()
posterity_use(ZLIB posterity_zlib posterity_build_zlib ${ZLIB_LIBRARIES})
posterity_use(Libzip zip posterity_build_libzip ${Libzip_LIBRARY})
posterity_use(EXPAT expat posterity_build_expat ${EXPAT_LIBRARIES})

# glibc has iconv built in, and FindIconv looks no further, though conda's header may hide glibc's.
find_library(POSTERITY_ICONV iconv)
if(POSTERITY_ICONV)
  target_link_libraries(posterity_internals INTERFACE ${POSTERITY_ICONV})
endif()
