// `train` and `wrap` live in a second executable, so that this one never loads libtorch. After pip
// has installed the package, that is a script which finds the real one or says how to build it.
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "commands/process.h"

namespace posterity::cli {
namespace {

std::filesystem::path this_executable() {
#ifdef __APPLE__
  std::uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::string path(size, '\0');
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::canonical(path.c_str());
#else
  return std::filesystem::canonical("/proc/self/exe");
#endif
}

}  // namespace

void hand_over_to_torch(char** arguments) {
  const std::filesystem::path sibling = this_executable().replace_filename("posterity-torch");
  execv(sibling.c_str(), arguments);
  throw std::runtime_error(fmt::format(
      "`{0}` needs {1}, which cannot be run: {2}.\n"
      "In a checkout of Posterity, `scripts/run {0} ...` installs libtorch and builds it.",
      arguments[1], sibling.string(), std::generic_category().message(errno)));
}

}  // namespace posterity::cli
