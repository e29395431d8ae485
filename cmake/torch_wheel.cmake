# What the wheel of posterity-torch holds beside the Python sources. It is built where it is used,
# so its binaries point at the libraries that they were linked with.
# torch's folder is named, since CMake leaves out one inside the checkout, as in a .venv there.
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH torch_libraries)
set_target_properties(posterity_torch_python posterity-torch PROPERTIES
  INSTALL_RPATH "$ORIGIN/../torch/lib;${torch_libraries}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS posterity_torch_python LIBRARY DESTINATION posterity_torch)
install(TARGETS posterity-torch RUNTIME DESTINATION posterity_torch)
install(FILES ${PROJECT_BINARY_DIR}/python/posterity_torch/torch_version.txt
  DESTINATION posterity_torch)
install(FILES LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
include(${CMAKE_CURRENT_LIST_DIR}/source_id.cmake)
posterity_install_source_id(posterity_torch)
