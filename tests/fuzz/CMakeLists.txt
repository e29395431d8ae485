# Every build replays the targets on their seeds. Clang under the address sanitizer also builds a
# libFuzzer executable fuzz_NAME for each, which scripts/fuzz runs.
set(seeds_dir ${CMAKE_CURRENT_BINARY_DIR}/seeds)
file(REMOVE_RECURSE ${seeds_dir})
function(posterity_seeds name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB seeds CONFIGURE_DEPENDS ${ARGN})
  file(COPY ${seeds} DESTINATION ${seeds_dir}/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${seeds})
endfunction()
posterity_seeds(table tests/fuzz/tables/* tests/formats/files/known.csv tests/formats/files/dated.csv
  examples/mcycle.csv)
posterity_seeds(parts tests/fuzz/parts/*)
posterity_seeds(arrow tests/fuzz/streams/*)
posterity_seeds(workbook tests/fuzz/workbooks/*)
posterity_seeds(recipe models/*.toml models/paper/small.toml tests/formats/files/*.toml)
posterity_seeds(model tests/formats/files/*.safetensors)
posterity_seeds(fit tests/formats/files/*.fit)
posterity_seeds(prediction tests/formats/files/predict-*.prediction)
posterity_seeds(several tests/formats/files/several-*.prediction)
posterity_seeds(pt2 tests/formats/files/*.pt2)
posterity_seeds(posterior tests/formats/files/*.posterior)
set_property(SOURCE targets/posterior.cpp PROPERTY COMPILE_DEFINITIONS
  POSTERITY_FUZZ_NETWORK="${PROJECT_SOURCE_DIR}/tests/formats/files/network.pt2")

set(core_targets table parts arrow workbook recipe model fit prediction several)
list(TRANSFORM core_targets REPLACE ".+" "targets/\\0.cpp" OUTPUT_VARIABLE target_sources)
add_library(posterity_fuzz STATIC
  targets/targets.cpp targets/json_mutation.cpp targets/stream_mutation.cpp
  targets/tensor_mutation.cpp ${target_sources})
target_include_directories(posterity_fuzz PUBLIC ..)
target_compile_options(posterity_fuzz PUBLIC -O1)
target_link_libraries(posterity_fuzz PUBLIC posterity::core posterity_internals)

add_executable(fuzz_tests seeds_test.cpp)
target_compile_definitions(fuzz_tests PRIVATE POSTERITY_SEEDS_DIR="${seeds_dir}")
target_link_libraries(fuzz_tests PRIVATE posterity_fuzz GTest::gmock_main)
gtest_discover_tests(fuzz_tests DISCOVERY_MODE PRE_TEST)
add_dependencies(core_tests fuzz_tests)
if(POSTERITY_TORCH AND NOT POSTERITY_SANITIZE)
  target_sources(fuzz_tests PRIVATE targets/pt2.cpp targets/posterior.cpp)
  target_compile_definitions(fuzz_tests PRIVATE POSTERITY_FUZZ_TORCH)
  target_link_libraries(fuzz_tests PRIVATE posterity::torch)
endif()

if(NOT (POSTERITY_SANITIZE STREQUAL "address" AND CMAKE_CXX_COMPILER_ID MATCHES "Clang"))
  # Without libFuzzer to link, this keeps its entry points compiling.
  add_library(fuzz_main OBJECT main.cpp)
  target_compile_definitions(fuzz_main PRIVATE POSTERITY_FUZZ_TARGET=table)
  target_link_libraries(fuzz_main PRIVATE posterity_fuzz)
  return()
endif()

# Only the readers tell the fuzzer what they cover, so the tests of all else keep their speed.
set(readers io/workbook/* io/column_builder
  table/* io/* io/*/* transform/* transform/parts/*
  kernels/lines base/json base/safetensors nn/model_file nn/features nn/layers nn/kept_draws nn/recipe
  evaluate/draws cluster/saved_fit mixture/mixture_json cluster/model cluster/networks/*/model
  predict/predict predict/networks/pfn/settings predict/networks/*/model
  predict/predict_fit predict/fit_file predict/archive predict/learners/* predict/preparation/*
  predict/networks/tabular/* predict/several/*)
list(TRANSFORM readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
file(GLOB readers ${readers})
set_property(SOURCE ${readers} DIRECTORY ${PROJECT_SOURCE_DIR}
  APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

function(posterity_fuzzer name)
  add_executable(fuzz_${name} main.cpp ${ARGN})
  target_compile_definitions(fuzz_${name} PRIVATE POSTERITY_FUZZ_TARGET=${name})
  target_link_libraries(fuzz_${name} PRIVATE posterity_fuzz -fsanitize=fuzzer)
endfunction()
foreach(name ${core_targets})
  posterity_fuzzer(${name})
  add_dependencies(core_tests fuzz_${name})
endforeach()

# The readers of .pt2 files and of post-hoc fits need libtorch, and nothing of training. torch's
# headers are slow to compile, so each folder is one unit.
if(POSTERITY_TORCH)
  set(POSTERITY_UNITY ON)
  file(GLOB_RECURSE posthoc_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/posthoc/*.cpp)
  list(FILTER posthoc_sources EXCLUDE REGEX "/src/posthoc/wrap/")
  # As in cmake/torch.cmake.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/posthoc/tap.cpp PROPERTY COMPILE_DEFINITIONS NDEBUG)
  add_library(fuzzed_posthoc STATIC ${posthoc_sources})
  posterity_unite(fuzzed_posthoc)
  target_compile_options(fuzzed_posthoc PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_definitions(fuzzed_posthoc PUBLIC FMT_HEADER_ONLY)
  target_include_directories(fuzzed_posthoc SYSTEM PUBLIC ${TORCH_INCLUDE_DIR})
  target_link_libraries(fuzzed_posthoc PUBLIC
    posterity::core posterity_internals ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
  foreach(name pt2 posterior)
    posterity_fuzzer(${name} targets/${name}.cpp)
    target_link_libraries(fuzz_${name} PRIVATE fuzzed_posthoc)
  endforeach()
endif()
