# A program built against an installed Posterity:
#   cmake -S examples/consumer -B consumer -DCMAKE_PREFIX_PATH=PREFIX && cmake --build consumer
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(posterity 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE posterity::core)
