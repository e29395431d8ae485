# What a wheel holds beside the Python sources. The command is the executable itself, so that it
# starts without Python.
install(TARGETS posterity_python LIBRARY DESTINATION posterity)
install(TARGETS posterity RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/source_id.cmake)
posterity_install_source_id(posterity)

# The libraries that were compiled in from their releases ask that their notices travel with them.
foreach(name Eigen3 nlohmann_json tomlplusplus CLI11 fmt FastFloat hwy ZLIB Libzip EXPAT)
  if(${name}_source)
    file(GLOB notices LIST_DIRECTORIES false ${${name}_source}/LICENSE* ${${name}_source}/COPYING*)
    install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name})
  endif()
endforeach()

# Loading the C++ runtime takes most of a millisecond, so the command holds its own unless a shared
# Highway would load it anyway.
target_link_options(posterity PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" POSTERITY_HAS_STATIC_RUNTIME)
if(hwy_source AND POSTERITY_HAS_STATIC_RUNTIME)
  target_link_options(posterity PRIVATE -static-libstdc++ -static-libgcc)
endif()

# An old system has no runtime for C++20, so the extension holds its own too. It shows only its entry
# point, which keeps that copy apart from the one that other extensions share.
option(POSTERITY_MANYLINUX "Build a wheel for other systems than this one" OFF)
if(POSTERITY_MANYLINUX)
  file(WRITE ${PROJECT_BINARY_DIR}/exports.map "{ global: PyInit__core; local: *; };\n")
  target_link_options(posterity_python PRIVATE
    -static-libstdc++ LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)
  # conda's compiler adds a run path into its own environment.
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND patchelf --remove-rpath
    \"${SKBUILD_SCRIPTS_DIR}/posterity\"
    \"\${CMAKE_INSTALL_PREFIX}/posterity/$<TARGET_FILE_NAME:posterity_python>\")")
endif()

# A library is linked statically when it is built from source. A packaged one is shared, and then
# travels in the wheel with all that it needs but the C and C++ runtimes. Only the command reads files,
# so Python never loads a second zlib, expat or OpenSSL beside its own.
find_package(Python REQUIRED COMPONENTS Interpreter)
set(site_packages lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
set_target_properties(posterity_python PROPERTIES INSTALL_RPATH $ORIGIN/libs)
set_target_properties(posterity PROPERTIES INSTALL_RPATH $ORIGIN/../${site_packages}/posterity/libs)
# The older kind of run path also serves the libraries' own libraries.
target_link_options(posterity PRIVATE LINKER:--disable-new-dtags)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:posterity> RESOLVED_DEPENDENCIES_VAR found
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so")
  foreach(library ${found})
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} library)
    file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX}/posterity/libs RENAME ${name})
  endforeach()
]])
