# POSTERITY_SANITIZE=address checks memory and undefined behaviour, with the assertions of libstdc++
# and Eigen. POSTERITY_SANITIZE=thread checks for data races. The first finding ends the program.
# The presets include this file through CMAKE_PROJECT_INCLUDE.
include_guard(GLOBAL)

if(POSTERITY_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(POSTERITY_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
  add_compile_definitions(NDEBUG)
else()
  message(FATAL_ERROR "POSTERITY_SANITIZE is '${POSTERITY_SANITIZE}'; expected address or thread.")
endif()

# Without any optimising, Eigen is so slow that the tests cost more than the build saves.
add_compile_options(${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
add_link_options(${sanitizers})

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND POSTERITY_SANITIZE STREQUAL "address")
  # A relative path lets checkouts in different folders share their cached objects.
  file(RELATIVE_PATH ignored ${CMAKE_BINARY_DIR} ${CMAKE_CURRENT_LIST_DIR}/sanitizers_ignore.txt)
  add_compile_options(-fsanitize-ignorelist=${ignored})
endif()

# The sanitizers bring their own operator new.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/cli/heap.cpp
  PROPERTIES HEADER_FILE_ONLY ON)
