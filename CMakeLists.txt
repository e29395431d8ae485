cmake_minimum_required(VERSION 3.25)
project(posterity VERSION 0.1.0 LANGUAGES CXX)

option(POSTERITY_PYTHON "Build the Python package" OFF)
option(POSTERITY_TORCH "Build training, which needs the torch Python package" OFF)
option(POSTERITY_TESTS "Build the tests and benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/file_formats.cmake)
include(cmake/units.cmake)
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -fno-math-errno)

set(core_layers base kernels metrics nn table io transform plot mixture cluster predict
  evaluate)
list(TRANSFORM core_layers REPLACE ".+" "src/\\0/*.cpp" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${patterns})
# Pages, summaries and the parsing of JSON and TOML run once, outside every inner loop.
file(GLOB_RECURSE cold_sources CONFIGURE_DEPENDS src/plot/*.cpp src/cluster/report/*.cpp
  src/predict/report/*.cpp src/predict/suggest/report/*.cpp src/predict/suggest/tables/*.cpp
  src/evaluate/report/*.cpp src/cluster/saved_fit.cpp
  src/mixture/mixture_json.cpp src/nn/recipe.cpp)
list(FILTER cold_sources EXCLUDE REGEX "/(results|views|descriptions).cpp$")
list(REMOVE_ITEM core_sources ${cold_sources})
list(FILTER core_sources EXCLUDE REGEX "/src/io/parquet/program/")
posterity_unite_kernels(core_sources)
add_library(posterity_core STATIC ${core_sources})
posterity_unite(posterity_core)
posterity_add_cold_sources(posterity_core ${cold_sources})
add_library(posterity::core ALIAS posterity_core)
target_compile_features(posterity_core PUBLIC cxx_std_20)
target_include_directories(posterity_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(posterity_core PRIVATE posterity_internals)
file(GLOB shipped_models CONFIGURE_DEPENDS models/*.safetensors)
set_source_files_properties(src/nn/shipped.cpp PROPERTIES
  COMPILE_DEFINITIONS POSTERITY_MODELS_DIR="${PROJECT_SOURCE_DIR}/models"
  OBJECT_DEPENDS "${shipped_models}")

if(POSTERITY_TORCH)
  include(cmake/torch.cmake)
endif()

# What the commands do once their arguments are parsed. Both executables draw on it.
file(GLOB command_sources CONFIGURE_DEPENDS src/commands/*.cpp)
add_library(posterity_commands STATIC ${command_sources})
target_link_libraries(posterity_commands PUBLIC posterity::core posterity_internals)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(posterity ${cli_sources})
target_link_libraries(posterity PRIVATE posterity_commands CLI11::CLI11)
target_compile_definitions(posterity PRIVATE POSTERITY_VERSION="${PROJECT_VERSION}")
foreach(target posterity_commands posterity)
  target_compile_options(${target} PRIVATE -O1)
  posterity_unite(${target})
endforeach()

if(POSTERITY_PYTHON OR POSTERITY_TESTS)
  # The scripts in bench/ build and run these. They are built with the tests, so they keep compiling.
  file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
  foreach(source ${bench_sources})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${POSTERITY_TESTS}>>)
    target_link_libraries(${name} PRIVATE posterity_core posterity_internals)
  endforeach()
endif()

if(POSTERITY_PYTHON)
  add_subdirectory(python)
endif()

if(NOT SKBUILD AND NOT POSTERITY_SANITIZE)
  include(cmake/parquet.cmake)
endif()

if(SKBUILD AND POSTERITY_TORCH)
  include(cmake/torch_wheel.cmake)
elseif(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()

if(POSTERITY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
