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
posterity_seeds(workbook tests/fuzz/workbooks/*)
posterity_seeds(recipe models/*.toml models/paper/small.toml tests/formats/files/*.toml)
posterity_seeds(model tests/formats/files/*.safetensors)
posterity_seeds(fit tests/formats/files/*.fit)
posterity_seeds(prediction tests/formats/files/predict-*.prediction)
posterity_seeds(several tests/formats/files/several-*.prediction)
posterity_seeds(pt2 tests/formats/files/*.pt2)

set(core_targets table workbook recipe model fit prediction several)
list(TRANSFORM core_targets REPLACE ".+" "targets/\\0.cpp" OUTPUT_VARIABLE target_sources)
add_library(posterity_fuzz STATIC
  targets/targets.cpp targets/json_mutation.cpp targets/stream_mutation.cpp ${target_sources})
target_include_directories(posterity_fuzz PUBLIC ..)
target_compile_options(posterity_fuzz PUBLIC -O1)
target_link_libraries(posterity_fuzz PUBLIC posterity::core posterity_internals)

add_executable(fuzz_tests seeds_test.cpp)
target_compile_definitions(fuzz_tests PRIVATE POSTERITY_SEEDS_DIR="${seeds_dir}")
target_link_libraries(fuzz_tests PRIVATE posterity_fuzz GTest::gmock_main)
gtest_discover_tests(fuzz_tests DISCOVERY_MODE PRE_TEST)
add_dependencies(core_tests fuzz_tests)
if(POSTERITY_TORCH AND NOT POSTERITY_SANITIZE)
  target_sources(fuzz_tests PRIVATE targets/pt2.cpp)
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
  table/* io/* io/*/* transform/*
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

# The reader of .pt2 files needs libtorch, and nothing else of the torch half.
if(POSTERITY_TORCH)
  file(GLOB pt2_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/posthoc/pt2/*.cpp)
  set_property(SOURCE ${pt2_sources} PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  posterity_fuzzer(pt2 targets/pt2.cpp ${pt2_sources})
  target_include_directories(fuzz_pt2 SYSTEM PRIVATE ${TORCH_INCLUDE_DIR})
  target_compile_definitions(fuzz_pt2 PRIVATE FMT_HEADER_ONLY)
  target_link_libraries(fuzz_pt2 PRIVATE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
endif()
