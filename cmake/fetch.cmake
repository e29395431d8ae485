include(FetchContent)

# Downloads a release into the build folder, as <name>_archive. FetchContent would do it too, but
# ends a failure with pages of log and no advice.
function(posterity_download name url sha256)
  cmake_path(GET url FILENAME file)
  set(archive ${CMAKE_BINARY_DIR}/downloads/${name}-${file})
  set(${name}_archive ${archive} PARENT_SCOPE)
  if(EXISTS ${archive})
    file(SHA256 ${archive} found)
  endif()
  if(found STREQUAL sha256)
    return()
  endif()
  set(cause "downloads are turned off")
  if(NOT FETCHCONTENT_FULLY_DISCONNECTED)
    file(DOWNLOAD ${url} ${archive} STATUS status INACTIVITY_TIMEOUT 60 TLS_VERIFY ON)
    list(POP_FRONT status code cause)
    if(code EQUAL 0)
      file(SHA256 ${archive} found)
      if(found STREQUAL sha256)
        return()
      endif()
      set(cause "the file has another hash")
    endif()
  endif()
  # The leading space keeps CMake from wrapping the line.
  message(FATAL_ERROR " ${name} is not installed and cannot be downloaded (${cause}). Run "
    "`apt-get install libeigen3-dev libhwy-dev libfmt-dev libcli11-dev nlohmann-json3-dev "
    "libtomlplusplus-dev zlib1g-dev libzip-dev libexpat1-dev` or `conda install -c conda-forge "
    "eigen libhwy fmt cli11 nlohmann_json tomlplusplus zlib libzip expat`.${posterity_test_advice}")
endfunction()
if(POSTERITY_TESTS)
  set(posterity_test_advice " The tests also need GoogleTest and Google Benchmark.")
endif()

# Finds the package or fetches its source, whose own CMakeLists.txt is not run: most are wanted
# only for their headers. In that case <name>_source is the folder. Further arguments are
# find_package's.
macro(posterity_find_or_fetch name url sha256)
  string(TOUPPER ${name} upper_name)
  set(${name}_source "")
  set(${name}_archive ${url})
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper_name})
    find_package(${name} ${ARGN} QUIET)
    if(NOT ${name}_FOUND)
      posterity_download(${name} ${url} ${sha256})
    endif()
  endif()
  if(FETCHCONTENT_SOURCE_DIR_${upper_name} OR NOT ${name}_FOUND)
    FetchContent_Declare(${name} URL ${${name}_archive} URL_HASH SHA256=${sha256}
      SOURCE_SUBDIR not-to-be-added)
    FetchContent_MakeAvailable(${name})
    FetchContent_GetProperties(${name} SOURCE_DIR ${name}_source)
  endif()
endmacro()
