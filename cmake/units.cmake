# Most of a file's build time goes to the libraries' headers, so a folder's files are compiled as one
# unit. Names in their anonymous namespaces must therefore differ. The address sanitizer's build goes
# file by file, which shows that each includes what it needs.
string(COMPARE NOTEQUAL "${POSTERITY_SANITIZE}" address united)
option(POSTERITY_UNITY "Compile each folder as one unit" ${united})

# Call this in the directory that made the target, once it has its sources.
function(posterity_unite target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${POSTERITY_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source ${sources})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    if(NOT folder STREQUAL "src/kernels" AND NOT folder MATCHES "/Unity$")
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Highway includes a file of kernels again for each instruction set, which CMake's units do not
# allow for. This replaces, in the list of that name, the files that use vectors of one precision by
# a unit that Highway includes instead.
function(posterity_unite_kernels list)
  if(NOT POSTERITY_UNITY)
    return()
  endif()
  set(sources ${${list}})
  foreach(precision singles doubles)
    set(unit Unity/${precision}.cpp)
    # Each file names itself to Highway, so the unit does that again after them.
    set(name "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${unit}\"\n")
    set(text "#include \"kernels/targets.h\"\n${name}#include <hwy/foreach_target.h>\n")
    foreach(source ${${list}})
      if(source MATCHES "/src/(kernels/[^/]+)$")
        set(line "#include \"${CMAKE_MATCH_1}\"  // NOLINT(bugprone-suspicious-include)\n")
        file(STRINGS ${source} uses REGEX "^using namespace ${precision};")
        if(uses)
          string(APPEND text "${line}")
          list(REMOVE_ITEM sources ${source})
        endif()
      endif()
    endforeach()
    file(CONFIGURE OUTPUT kernels/${unit} CONTENT "${text}${name}")
    set(unit ${PROJECT_BINARY_DIR}/kernels/${unit})
    set_source_files_properties(${unit} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/kernels)
    list(APPEND sources ${unit})
  endforeach()
  set(${list} ${sources} PARENT_SCOPE)
endfunction()

# Adds sources that hold no inner loop to a static library, as the objects TARGET_cold. Optimising
# them further would only lengthen the build.
function(posterity_add_cold_sources target)
  add_library(${target}_cold OBJECT ${ARGN})
  target_compile_options(${target}_cold PRIVATE -O1)
  target_include_directories(${target}_cold PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target}_cold PRIVATE posterity_internals)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_cold>)
  posterity_unite(${target}_cold)
endfunction()
