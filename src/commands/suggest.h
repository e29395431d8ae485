// What `posterity suggest` is asked to do, once its arguments are parsed.
#pragma once

#include "commands/destinations.h"
#include "posterity/suggest.h"

namespace posterity::cli {

struct SuggestRequest {
  std::optional<std::string> trials_file;
  std::optional<std::string> candidates_file;
  ReadOptions reading;
  TrialChoice choice;
  std::vector<std::string> ranges;  ///< As typed.
  SuggestOptions options;
  Destinations to;
};

void run_suggest(SuggestRequest request);

}  // namespace posterity::cli
