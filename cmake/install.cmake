# `cmake --install`: the commands, the headers, and a package that find_package(posterity) finds.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libraries posterity_internals posterity_core)
set(commands posterity ${posterity_parquet_program})
if(POSTERITY_TORCH)
  list(APPEND libraries posterity_torch)
  list(APPEND commands posterity-torch)
endif()

foreach(library ${libraries})
  string(REPLACE posterity_ "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS ${libraries} EXPORT posterity-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/posterity TYPE INCLUDE)

set_target_properties(${commands} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${commands})

# The installed core needs the compiled libraries that were found as packages, and holds the others.
if(hwy_source)
  list(APPEND posterity_built_libraries hwy)
endif()
foreach(library ${posterity_built_libraries})
  target_sources(posterity_core PRIVATE $<TARGET_OBJECTS:${library}>)
endforeach()
set(find_packages "")
foreach(package hwy fmt)
  if(NOT ${package}_source)
    string(APPEND find_packages
      "find_dependency(${package} ${${package}_VERSION} EXACT HINTS \"${${package}_DIR}\")\n")
    target_link_libraries(posterity_internals INTERFACE $<INSTALL_INTERFACE:${package}::${package}>)
  endif()
endforeach()

# The post-hoc headers include libtorch's. An export may not name those if they lie in the checkout.
set(torch_headers "")
if(POSTERITY_TORCH)
  set(torch_headers "set_property(TARGET posterity::torch APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES
  \"${TORCH_INCLUDE_DIR}\" \"${torch_modules_include}\")")
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/posterity)
file(CONFIGURE OUTPUT posterity-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
@find_packages@
include("${CMAKE_CURRENT_LIST_DIR}/posterity-targets.cmake")
@torch_headers@
]])
write_basic_package_version_file(posterity-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT posterity-targets NAMESPACE posterity:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/posterity-config.cmake
  ${PROJECT_BINARY_DIR}/posterity-config-version.cmake DESTINATION ${package_folder})
