include(GoogleTest)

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

posterity_test_folder(base)
posterity_test_folder(kernels)
posterity_test_folder(metrics)
posterity_test_folder(engines)
posterity_test_folder(predict_engines)
posterity_test_folder(table)
posterity_test_folder(analysis)
posterity_test_folder(report)
posterity_test_folder(cluster)
<<<<<<< HEAD
posterity_test_folder(pfn)
=======
posterity_test_folder(tabular)
>>>>>>> d00a5cc (wip)
if(POSTERITY_TORCH)
  posterity_test_folder(train posterity::torch)
  posterity_test_folder(laplace posterity::torch)
endif()
