# The torch half: the library posterity::torch and the executable that `posterity train` starts.
# Paths come from the installed Python package, since find_package(Torch) on a CUDA wheel demands a
# CUDA toolkit. Conda keeps the headers in its prefix, and a wheel keeps them in the package.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE torch_package OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h HINTS ${torch_package}/include REQUIRED)
set(torch_modules_include ${TORCH_INCLUDE_DIR}/torch/csrc/api/include) # For torch::nn.
find_library(TORCH_CPU_LIBRARY torch_cpu HINTS ${torch_package}/lib REQUIRED)
find_library(TORCH_C10_LIBRARY c10 HINTS ${torch_package}/lib REQUIRED)

file(GLOB torch_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/train/*.cpp)
file(GLOB_RECURSE posthoc_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/posthoc/*.cpp)
list(FILTER posthoc_sources EXCLUDE REGEX "/src/posthoc/wrap/")
add_library(posterity_torch STATIC ${torch_sources})
posterity_unite(posterity_torch)
# The post-hoc methods leave their inner loops to libtorch.
posterity_add_cold_sources(posterity_torch ${posthoc_sources})
target_include_directories(posterity_torch_cold SYSTEM PRIVATE ${TORCH_INCLUDE_DIR})
# Without NDEBUG, the headers give at::RecordFunction a member that libtorch's own does not have.
target_compile_definitions(posterity_torch_cold PRIVATE $<$<NOT:$<CONFIG:Release>>:NDEBUG>)
add_library(posterity::torch ALIAS posterity_torch)
target_include_directories(posterity_torch SYSTEM PUBLIC $<BUILD_INTERFACE:${TORCH_INCLUDE_DIR}>)
target_link_libraries(posterity_torch
  PUBLIC posterity::core ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY}
  PRIVATE $<BUILD_INTERFACE:posterity_internals>)

file(GLOB wrap_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/posthoc/wrap/*.cpp
  ${PROJECT_SOURCE_DIR}/src/cli/torch/*.cpp)
add_executable(posterity-torch ${wrap_sources})
target_compile_options(posterity-torch PRIVATE -O1)
posterity_unite(posterity-torch)
target_link_libraries(posterity-torch PRIVATE posterity::torch posterity_commands CLI11::CLI11)

# torch's wheel brings fmt's headers, which hide ours, but no library to go with them.
foreach(target posterity_torch posterity_torch_cold posterity-torch)
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY)
endforeach()

# A CUDA build of torch registers its device when this library loads, though we name no symbol of it.
find_library(TORCH_CUDA_LIBRARY torch_cuda PATHS ${torch_package}/lib NO_DEFAULT_PATH)
if(TORCH_CUDA_LIBRARY)
  target_link_libraries(posterity-torch PRIVATE
    "-Wl,--push-state,--no-as-needed" ${TORCH_CUDA_LIBRARY} "-Wl,--pop-state")
endif()
