include(GoogleTest)

add_custom_target(core_tests) # All that need no libtorch.

# Each folder of tests is one executable, so that a part can be built and run alone.
function(posterity_test_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE .)
  target_compile_definitions(${name}_tests PRIVATE POSTERITY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${name}_tests PRIVATE -O1)
  target_link_libraries(${name}_tests PRIVATE
    posterity::core posterity_internals GTest::gmock_main ${ARGN})
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST)
endfunction()

foreach(name base kernels metrics engines predict_engines table mixture analysis report cluster pfn
    suggest tabular several formats)
  posterity_test_folder(${name})
  add_dependencies(core_tests ${name}_tests)
endforeach()
add_subdirectory(fuzz)
if(POSTERITY_TORCH AND NOT POSTERITY_SANITIZE)
  posterity_test_folder(train posterity::torch)
  posterity_test_folder(laplace posterity::torch)
  target_include_directories(laplace_tests SYSTEM PRIVATE ${torch_modules_include})
endif()
