#include "commands/destinations.h"

#include <algorithm>

#include "base/files.h"

namespace posterity::cli {

std::vector<std::string> paths_of(const Destinations& to) {
  std::vector<std::string> paths(to.json ? 1 : 0, "-");
  for (const auto& path : {to.output, to.report, to.save}) {
    if (path) paths.push_back(is_standard_output(*path) ? "-" : *path);
  }
  return paths;
}

bool shows_summary(const Destinations& to) { return std::ranges::count(paths_of(to), "-") == 0; }

}  // namespace posterity::cli
