#include "fuzz/targets/targets.h"

#include <unistd.h>

#include <cstdio>

namespace posterity::fuzz {

std::string as_file(std::string_view bytes) {
  // It has no name, so a crash leaves nothing behind.
  static std::FILE* const file = std::tmpfile();
  require(file != nullptr, "there is a temporary file");
  const int descriptor = fileno(file);
  require(pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
              ftruncate(descriptor, std::ssize(bytes)) == 0,
          "the temporary file can be written");
  return "/dev/fd/" + std::to_string(descriptor);
}

}  // namespace posterity::fuzz
