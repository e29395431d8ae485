# The program posterity-parquet, which the library starts for a Parquet file. It is built on Arrow's C++
# library if that is there. Otherwise, as in a wheel, it is a script on the Python package and pyarrow.
find_package(Parquet CONFIG QUIET)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 25)
  add_executable(posterity-parquet src/io/parquet/program/main.cpp)
  target_compile_options(posterity-parquet PRIVATE -O1)
  target_link_libraries(posterity-parquet PRIVATE
    posterity::core posterity_internals Parquet::parquet_shared)
  set(posterity_parquet_program posterity-parquet)
elseif(POSTERITY_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/posterity-parquet CONTENT
    "#!/bin/sh\nPYTHONPATH='${PROJECT_BINARY_DIR}/python' exec '${Python_EXECUTABLE}' -m posterity._parquet \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  add_custom_target(posterity-parquet)
  add_dependencies(posterity-parquet posterity_python)
endif()
