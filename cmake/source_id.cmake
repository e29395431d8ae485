# Installs source_id.txt into a wheel's package: a hash of the sources that it is built from. Each of
# the two wheels holds a copy of core, and posterity-torch loads only beside one with its own hash.
function(posterity_install_source_id package)
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/*
    ${PROJECT_SOURCE_DIR}/src/* ${PROJECT_SOURCE_DIR}/python/*)
  list(FILTER sources INCLUDE REGEX "\\.(cpp|h|py)$")
  set(id "")
  foreach(source ${sources})
    file(SHA256 ${PROJECT_SOURCE_DIR}/${source} hash)
    string(SHA256 id "${id} ${source} ${hash}")
  endforeach()
  file(WRITE ${PROJECT_BINARY_DIR}/source_id.txt "${id}\n")
  install(FILES ${PROJECT_BINARY_DIR}/source_id.txt DESTINATION ${package})
endfunction()
