find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
pybind11_add_module(posterity_python NO_EXTRAS ${sources})
target_link_libraries(posterity_python PRIVATE posterity::core posterity_internals)
target_compile_definitions(posterity_python PRIVATE POSTERITY_VERSION="${PROJECT_VERSION}")
# At -O3 the bindings take twice as long to compile, and none holds an inner loop.
target_compile_options(posterity_python PRIVATE -O1)
# It reads no files, and so needs none of their libraries.
target_link_options(posterity_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
posterity_unite(posterity_python)
set_target_properties(posterity_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/posterity)

set(packages posterity)

if(POSTERITY_TORCH)
  find_library(TORCH_PYTHON_LIBRARY torch_python HINTS ${torch_package}/lib REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS torch_bindings/*.cpp)
  pybind11_add_module(posterity_torch_python NO_EXTRAS ${sources})
  target_link_libraries(posterity_torch_python PRIVATE
    posterity::torch posterity_internals ${TORCH_PYTHON_LIBRARY})
  target_compile_definitions(posterity_torch_python PRIVATE FMT_HEADER_ONLY)
  target_compile_options(posterity_torch_python PRIVATE -O1)
  posterity_unite(posterity_torch_python)
  set_target_properties(posterity_torch_python PROPERTIES
    OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/posterity_torch)

  # The package reads this before it loads the extension, which another torch would crash.
  execute_process(COMMAND ${Python_EXECUTABLE} -c
      "import runpy; print(runpy.run_path(r'${torch_package}/version.py')['__version__'])"
    OUTPUT_VARIABLE torch_version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${torch_package}/version.py)
  file(CONFIGURE OUTPUT posterity_torch/torch_version.txt CONTENT "${torch_version}\n")
  list(APPEND packages posterity_torch)
endif()

# Links to the sources make whole packages in build/python.
foreach(package ${packages})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${package})
  file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${package}/*.py)
  foreach(file ${package_files})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endforeach()
