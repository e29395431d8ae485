#include "base/json.h"

#include <fmt/format.h>

#include <bit>

#include "base/text.h"
#include "posterity/random.h"

namespace posterity {
namespace {

using nlohmann::json;

[[noreturn]] void refuse_syntax(std::string_view subject, std::size_t byte) {
  throw InputError(fmt::format("{} is malformed: no JSON from byte {} on", subject, byte));
}

void check_limits(std::string_view text, std::string_view subject) {
  int depth = 0;
  std::int64_t values = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\0') refuse_syntax(subject, at + 1);  // The parser would take it for the end.
    if (c == '"') in_text = !in_text;
    if (c == '\\') ++at;
    if (in_text) continue;
    const bool opens = c == '[' || c == '{';
    if (c == ']' || c == '}') --depth;
    if (opens && ++depth > max_json_depth) {
      throw InputError(fmt::format("{} is nested more than {} deep", subject, max_json_depth));
    }
    if ((opens || c == ',') && ++values > max_json_values) {
      throw InputError(
          fmt::format("{} has more than {} values", subject, with_commas(max_json_values)));
    }
  }
}

class Summer {
 public:
  void add_value(const json& value) {
    if (value.is_number()) {
      add('d'), add(std::bit_cast<std::uint64_t>(value.get<double>() + 0.0));  // -0 counts as 0.
    } else if (value.is_string()) {
      add_text(value.get_ref<const std::string&>());
    } else if (value.is_array()) {
      add('['), add(value.size());
      for (const json& item : value) add_value(item);
    } else if (value.is_object()) {
      add('{'), add(value.size());
      for (const auto& [key, item] : value.items()) add_text(key), add_value(item);
    } else {
      add(value.is_null() ? 'n' : value.get<bool>() ? 't' : 'f');
    }
  }

  [[nodiscard]] std::uint64_t sum() const { return sum_; }

 private:
  void add(std::uint64_t word) { sum_ = scramble(sum_ + word); }
  void add_text(const std::string& text) {
    add('"'), add(text.size());
    for (const unsigned char letter : text) add(letter);
  }

  std::uint64_t sum_ = 0;
};

}  // namespace

json parse_json(std::string_view text, std::string_view subject) {
  check_limits(text, subject);
  try {
    return json::parse(text);
  } catch (const json::parse_error& error) {
    refuse_syntax(subject, error.byte);
  } catch (const json::out_of_range&) {
    throw InputError(fmt::format("{} holds a number beyond double precision", subject));
  }
}

std::int64_t whole_number(const json& value, std::int64_t least, std::int64_t most) {
  const bool overflows = value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
  if (value.is_number_integer() && !overflows) {
    if (const auto number = value.get<std::int64_t>(); number >= least && number <= most) {
      return number;
    }
  }
  throw InputError(
      fmt::format("it has {} where a whole number{} belongs",
                  value.is_number() ? fmt::format("{}", value.get<double>())
                                    : fmt::format("a value of the type {}", value.type_name()),
                  most == INT64_MAX ? "" : fmt::format(" from {} to {}", least, most)));
}

std::string json_checksum(const json& value) {
  Summer summer;
  summer.add_value(value);
  return fmt::format("{:016x}", summer.sum());
}

}  // namespace posterity
