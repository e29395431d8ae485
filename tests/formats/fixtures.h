#pragma once

#include <string>
#include <tuple>

#include "base/files.h"
#include "posterity/errors.h"

namespace posterity {

inline std::string fixture(const std::string& name) {
  return read_file(POSTERITY_SOURCE_DIR "/tests/formats/files/" + name);
}

/// The message of the InputError that `read` throws.
template <class Read>
std::string refusal(const Read& read) {
  try {
    std::ignore = read();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace posterity
