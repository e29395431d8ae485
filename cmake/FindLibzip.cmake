# libzip's own CMake package fails on Debian 12 unless its command-line tools are installed too.
find_path(Libzip_INCLUDE_DIR zipconf.h)
find_library(Libzip_LIBRARY zip)
if(Libzip_INCLUDE_DIR)
  file(STRINGS ${Libzip_INCLUDE_DIR}/zipconf.h line REGEX "define LIBZIP_VERSION ")
  string(REGEX MATCH "[0-9.]+" Libzip_VERSION "${line}")
endif()
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libzip
  REQUIRED_VARS Libzip_LIBRARY Libzip_INCLUDE_DIR VERSION_VAR Libzip_VERSION)
