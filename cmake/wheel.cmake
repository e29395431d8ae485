# What a wheel holds beside the Python sources. The command is the executable itself, so that it
# starts without Python.
install(TARGETS posterity_python LIBRARY DESTINATION posterity)
install(TARGETS posterity RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/source_id.cmake)
posterity_install_source_id(posterity)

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
