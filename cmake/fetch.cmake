include(FetchContent)
set(CMAKE_POLICY_VERSION_MINIMUM 3.10) # CMake 4 refuses what older releases of the libraries ask for.

# With this set, installed libraries are passed over and all are built from source. The folder keeps
# the downloads, and a subfolder with a library's name in lower case takes the place of its download.
set(POSTERITY_SOURCES "$ENV{POSTERITY_SOURCES}" CACHE PATH "A folder for the libraries' sources")

# Downloads a release, as <name>_archive. FetchContent would do it too, but ends a failure with pages of
# log and no advice.
function(posterity_download name url sha256)
  cmake_path(GET url FILENAME file)
  set(archive ${CMAKE_BINARY_DIR}/downloads/${name}-${file})
  if(POSTERITY_SOURCES)
    set(archive ${POSTERITY_SOURCES}/${name}-${file})
  endif()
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
  if(POSTERITY_SOURCES)
    message(FATAL_ERROR " ${name} cannot be downloaded (${cause}). Copy ${url} to ${archive}, or "
      "on Debian run `scripts/sources ${POSTERITY_SOURCES}`.")
  endif()
  message(FATAL_ERROR " ${name} is not installed and cannot be downloaded (${cause}). Run "
    "`apt-get install libeigen3-dev libhwy-dev libfmt-dev libcli11-dev nlohmann-json3-dev "
    "libtomlplusplus-dev libfast-float-dev zlib1g-dev libzip-dev libexpat1-dev` or `conda install "
    "-c conda-forge eigen libhwy fmt cli11 nlohmann_json tomlplusplus fast_float zlib libzip expat`."
    "${posterity_test_advice}")
endfunction()
if(POSTERITY_TESTS)
  set(posterity_test_advice " The tests also need GoogleTest and Google Benchmark.")
endif()

# Finds the package or fetches its source, whose own CMakeLists.txt is not run: most are wanted
# only for their headers. In that case <name>_source is the folder. Further arguments are
# find_package's.
macro(posterity_find_or_fetch name url sha256)
  string(TOUPPER ${name} upper_name)
  string(TOLOWER ${name} lower_name)
  set(${name}_source "")
  if(FETCHCONTENT_SOURCE_DIR_${upper_name})
    set(${name}_source ${FETCHCONTENT_SOURCE_DIR_${upper_name}})
  elseif(NOT POSTERITY_SOURCES)
    find_package(${name} ${ARGN} QUIET)
  elseif(IS_DIRECTORY ${POSTERITY_SOURCES}/${lower_name})
    set(${name}_source ${POSTERITY_SOURCES}/${lower_name})
  endif()
  if(NOT ${name}_source AND NOT ${name}_FOUND)
    posterity_download(${name} ${url} ${sha256})
    FetchContent_Declare(${name} URL ${${name}_archive} URL_HASH SHA256=${sha256}
      SOURCE_SUBDIR not-to-be-added)
    FetchContent_MakeAvailable(${name})
    FetchContent_GetProperties(${name} SOURCE_DIR ${name}_source)
  endif()
endmacro()
