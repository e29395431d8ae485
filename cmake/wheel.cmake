# What a wheel holds beside the Python sources. The command is the executable itself, so that it
# starts without Python.
install(TARGETS posterity_python LIBRARY DESTINATION posterity)
install(TARGETS posterity RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})

# Highway is linked statically when it is built from source. A packaged Highway is a shared
# library, and then travels in the wheel.
if(NOT hwy_source)
  get_target_property(hwy_type hwy::hwy TYPE)
  if(hwy_type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:hwy::hwy> DESTINATION posterity
      RENAME $<TARGET_SONAME_FILE_NAME:hwy::hwy>)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    set(site_packages lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
    set_target_properties(posterity_python PROPERTIES INSTALL_RPATH $ORIGIN)
    set_target_properties(posterity PROPERTIES
      INSTALL_RPATH $ORIGIN/../${site_packages}/posterity)
  endif()
endif()
