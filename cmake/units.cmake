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
    # Highway includes a file of kernels again for each instruction set, so those stay apart.
    if(NOT folder STREQUAL "src/kernels")
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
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
