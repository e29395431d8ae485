# Each library comes from find_package or, failing that, from a pinned release.
include(${CMAKE_CURRENT_LIST_DIR}/fetch.cmake)

function(posterity_header_library target folder)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE ${folder})
    target_compile_definitions(${target} INTERFACE ${ARGN})
  endif()
endfunction()

find_package(Threads REQUIRED)

posterity_find_or_fetch(Eigen3
  https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz
  e9c326dc8c05cd1e044c71f30f1b2e34a6161a3b6ecf445d56b53ff1669e3dec CONFIG)
posterity_header_library(Eigen3::Eigen "${Eigen3_source}")

posterity_find_or_fetch(nlohmann_json
  https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187 CONFIG)
posterity_header_library(nlohmann_json::nlohmann_json "${nlohmann_json_source}/include")

posterity_find_or_fetch(tomlplusplus
  https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.3.0.tar.gz
  fc1a5eb410f3c67e90e5ad1264a1386d020067cfb01b633cc8c0441789aa6cf2 CONFIG)
posterity_header_library(tomlplusplus::tomlplusplus "${tomlplusplus_source}/include")

posterity_find_or_fetch(CLI11
  https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da CONFIG)
posterity_header_library(CLI11::CLI11 "${CLI11_source}/include")

posterity_find_or_fetch(fmt
  https://github.com/fmtlib/fmt/archive/12.1.0.tar.gz
  ea7de4299689e12b6dddd392f9896f08fb0777ac7168897a244a6d6085043fea CONFIG)
posterity_header_library(fmt::fmt-header-only "${fmt_source}/include" FMT_HEADER_ONLY=1)

posterity_find_or_fetch(FastFloat https://github.com/fastfloat/fast_float/archive/v8.1.0.tar.gz
  4bfabb5979716995090ce68dce83f88f99629bc17ae280eae79311c5340143e1 CONFIG)
posterity_header_library(FastFloat::fast_float "${FastFloat_source}/include")

posterity_find_or_fetch(hwy
  https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz
  e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c CONFIG)
set(hwy_target hwy::hwy)
if(hwy_source)
  set(hwy_target hwy)
  foreach(part CONTRIB EXAMPLES TESTS)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
  add_subdirectory(${hwy_source} hwy EXCLUDE_FROM_ALL SYSTEM)
endif()

if(POSTERITY_TESTS)
  posterity_find_or_fetch(GTest
    https://github.com/google/googletest/archive/refs/tags/v1.18.0.tar.gz
    6e3191c1455468b3fc35a417fb565c1c5071aee1b7e7f85e30cf48a98d37d8b5 CONFIG)
  if(GTest_source)
    add_subdirectory(${GTest_source} googletest EXCLUDE_FROM_ALL SYSTEM)
  endif()

  posterity_find_or_fetch(benchmark
    https://github.com/google/benchmark/archive/v1.9.5.tar.gz
    9631341c82bac4a288bef951f8b26b41f69021794184ece969f8473977eaa340 CONFIG)
  if(benchmark_source)
    set(BENCHMARK_ENABLE_TESTING OFF CACHE BOOL "")
    add_subdirectory(${benchmark_source} benchmark EXCLUDE_FROM_ALL SYSTEM)
  endif()
endif()

# fmt's compiled library shortens the build, but is packaged only as a shared one, which a wheel
# must not need.
if(fmt_source OR SKBUILD)
  set(fmt_target fmt::fmt-header-only)
else()
  set(fmt_target fmt::fmt)
endif()

# What code inside the project compiles against, and users of the public headers do not.
add_library(posterity_internals INTERFACE)
target_include_directories(posterity_internals INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_link_libraries(posterity_internals INTERFACE Threads::Threads
  "$<BUILD_INTERFACE:Eigen3::Eigen;${hwy_target};${fmt_target};nlohmann_json::nlohmann_json>"
  $<BUILD_INTERFACE:FastFloat::fast_float>)
# Only the headers of toml++: Debian's target would add a shared library.
target_include_directories(posterity_internals SYSTEM INTERFACE
  $<BUILD_INTERFACE:$<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>>)
