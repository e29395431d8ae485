// Small steps that the subcommands share.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "commands/commands.h"
#include "commands/outputs.h"

namespace posterity::cli {

using Clock = std::chrono::steady_clock;

[[nodiscard]] double seconds_since(Clock::time_point start);

/// Every output that is asked for, with "-" for --json.
[[nodiscard]] std::vector<std::string> paths_of(const Destinations& to);
/// Whether standard output is free for the summary.
[[nodiscard]] bool shows_summary(const Destinations& to);

/// Splits each "A,B", unless that is itself a column's name.
[[nodiscard]] std::vector<std::string> split_lists(const std::vector<std::string>& lists,
                                                   const Table& table);

[[nodiscard]] Writer text_writer(std::string text);
void print_warnings(const std::vector<std::string>& warnings);

}  // namespace posterity::cli
