find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
pybind11_add_module(posterity_python NO_EXTRAS ${sources})
target_link_libraries(posterity_python PRIVATE posterity::core posterity_internals)
target_compile_definitions(posterity_python PRIVATE POSTERITY_VERSION="${PROJECT_VERSION}")
# The bindings hold no inner loop, and at -O3 take twice as long to compile.
set_source_files_properties(bindings/module.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_target_properties(posterity_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/posterity)

# Links to the sources make build/python/posterity a whole package.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/posterity)
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} posterity/*.py)
foreach(file ${package_files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()
