#include "commands/destinations.h"

#include <algorithm>

#include "base/files.h"

namespace posterity::cli {

std::vector<Destination> paths_of(const Destinations& to) {
  std::vector<Destination> paths;
  if (to.json) paths.push_back({"-", FileKind::other});
  for (const auto& [path, kind] : {std::pair(to.output, FileKind::table),
                                   {to.report, FileKind::page},
                                   {to.save, FileKind::fit}}) {
    if (path) paths.push_back({is_standard_output(*path) ? "-" : *path, kind});
  }
  return paths;
}

bool shows_summary(const Destinations& to) {
  return std::ranges::count(paths_of(to), "-", &Destination::path) == 0;
}

}  // namespace posterity::cli
