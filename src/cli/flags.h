// The kinds of flag that the subcommands share.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "posterity/errors.h"

namespace posterity::cli {

// CLI11's own conversion reads 010 as octal, and lets an unsigned number wrap around.
template <class Number, class Target>
CLI::Option* add_whole_number(CLI::App& command, const std::string& flag, Target& target,
                              Number least, const std::string& help) {
  const auto store = [&target, flag, least](const std::string& text) {
    Number value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value < least) {
      throw InputError(flag + ": expected a whole number from " + std::to_string(least) + " to " +
                       std::to_string(std::numeric_limits<Number>::max()) + ", found \"" + text +
                       "\".");
    }
    target = value;
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name("N");
}

/// A flag whose value is one of the keys of `choices`.
template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name.size() > 1) names += (names.empty() ? "" : "|") + name;
  }
  const auto store = [&target, flag, choices, names](const std::string& text) {
    if (!choices.contains(text)) {
      throw InputError(flag + ": expected " + names + ", found \"" + text + "\".");
    }
    target = choices.at(text);
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name(names);
}

// CLI11 would take a value in square brackets, such as "[mm]", for a list.
inline CLI::Option* add_repeatable(CLI::App& command, const std::string& flag,
                                   std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const CLI::results_t& values) {
    target = values;
    return true;
  };
  return command.add_option(flag, store, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

inline CLI::Option* add_path(CLI::App& command, const std::string& flag,
                             std::optional<std::string>& target, const std::string& help) {
  const auto store = [&target](const std::string& path) { target = path; };
  return command.add_option_function<std::string>(flag, store, help);
}

}  // namespace posterity::cli
