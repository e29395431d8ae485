find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(hwy REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)

# What code inside the project compiles against, and users of the public headers do not.
add_library(posterity_internals INTERFACE)
target_include_directories(posterity_internals INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(posterity_internals INTERFACE
  Threads::Threads Eigen3::Eigen hwy::hwy fmt::fmt nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus)
