#pragma once

#include <string>

#include "base/files.h"
#include "support.h"

namespace posterity {

inline std::string fixture(const std::string& name) {
  return read_file(POSTERITY_SOURCE_DIR "/tests/formats/files/" + name, mebibyte);
}

}  // namespace posterity
