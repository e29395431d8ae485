// Refusals of options, worded alike wherever they are given.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "posterity/errors.h"

namespace posterity {

/// Throws InputError unless `engine` is one of an option's `readers`.
template <class Engine>
void require_reader(std::string_view option, Engine engine, std::initializer_list<Engine> readers,
                    std::string_view (*name_of)(Engine)) {
  if (std::ranges::find(readers, engine) != readers.end()) return;
  std::vector<std::string_view> names;
  for (const Engine reader : readers) names.push_back(name_of(reader));
  throw InputError(
      Diagnostic("unused_option", "")
          .advise(fmt::format("the engine {} does not use {{}}. Leave it out, or choose an engine "
                              "that does: {}.",
                              name_of(engine), fmt::join(names, ", ")),
                  {{std::string(option)}}));
}

/// Throws InputError unless `value` is from `low` to `high`.
template <class Number>
void require_range(std::string_view option, Number value, Number low, Number high) {
  if (value >= low && value <= high) return;
  throw InputError(fmt::format("{} must be from {} to {}, found {}.", option, low, high, value));
}

/// The same for an option that the command and Python spell in their own ways.
template <class Number>
void require_option_range(std::string_view option, Number value, Number low, Number high) {
  if (value >= low && value <= high) return;
  throw InputError(
      Diagnostic("option_range", "")
          .advise(fmt::format("{{}} must be from {} to {}, found {}.", low, high, value),
                  {{std::string(option)}}));
}

}  // namespace posterity
