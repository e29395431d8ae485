#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file_kinds.h"

namespace posterity::cli {

/// Where results go. "-" is standard output, which otherwise gets the summary or the JSON.
struct Destinations {
  bool json = false;
  bool impute = false;
  std::optional<std::string> output;
  std::optional<std::string> report;
  std::optional<std::string> save;
};

struct Destination {
  std::string path;
  FileKind kind;
};

/// Every output that is asked for, with "-" for --json and for a link such as /dev/stdout.
[[nodiscard]] std::vector<Destination> paths_of(const Destinations& to);
/// Whether standard output is free for the summary.
[[nodiscard]] bool shows_summary(const Destinations& to);

}  // namespace posterity::cli
