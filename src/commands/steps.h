// Small steps that the subcommands share.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "commands/destinations.h"
#include "commands/outputs.h"
#include "commands/wording.h"

namespace posterity::cli {

using Clock = std::chrono::steady_clock;

[[nodiscard]] double seconds_since(Clock::time_point start);

/// Splits each "A,B", unless that is itself a column's name.
[[nodiscard]] std::vector<std::string> split_lists(const std::vector<std::string>& lists,
                                                   const Table& table);

[[nodiscard]] Writer text_writer(std::string text);
/// For a command whose only output is this text.
void print_result(std::string text);
void print_warnings(const Diagnostics& warnings);

/// Runs `work` on the rows of `source`, which what it refuses then names.
template <class Work>
auto about(const std::string& source, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    Diagnostic refusal = error.diagnostic();
    refusal.place.source = source;
    throw InputError(std::move(refusal));
  }
}

}  // namespace posterity::cli
