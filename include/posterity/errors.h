#pragma once

#include <stdexcept>

namespace posterity {

/// The caller's data, file or options cannot be used. The message says where, what was found and
/// what to do next. The command ends with status 2 on this error, and with status 1 on any other.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace posterity
