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

/// A source without its folders.
[[nodiscard]] inline std::string file_name(const std::string& source) {
  return std::filesystem::path(source).filename();
}

/// Splits each "A,B". A column whose own name has commas stays whole.
[[nodiscard]] std::vector<std::string> split_lists(const std::vector<std::string>& lists,
                                                   const Table& table);

[[nodiscard]] Writer text_writer(std::string text);
/// `table` and then `added`, in the format that `path` names.
[[nodiscard]] Output table_output(const std::string& path, const Table& table,
                                  std::vector<AddedColumn> added, char decimal);
/// The same for a table of our own, which `csv` writes.
[[nodiscard]] Output table_output(const std::string& path, Writer csv);
/// Throws InputError, before any work on `table`, if the output's format cannot take it.
void check_output_size(const Destinations& to, const Table& table);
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
