#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "posterity/analysis.h"

namespace posterity {
namespace {

using nlohmann::json;

constexpr std::string_view format_name = "posterity-fit";
constexpr int format_version = 1;

// Writing JSON out again recurses, so depth is limited on the way in.
bool refuse_deep_nesting(int depth, json::parse_event_t /*event*/, json& /*parsed*/) {
  if (depth > 16) throw InputError("it is nested too deeply.");
  return true;
}

SavedFit read_fields(const json& file) {
  if (file.at("format").get<std::string>() != format_name) {
    throw InputError("it has another format.");
  }
  if (const int version = file.at("version"); version < 1 || version > format_version) {
    throw InputError(fmt::format("it has version {}, and this Posterity reads up to version {}.",
                                 version, format_version));
  }
  SavedFit saved{.fit = ClusterFit::from_json(file.at("fit").dump())};
  for (const json& column : file.at("columns")) {
    NumberColumn& read = saved.columns.emplace_back();
    column.at("name").get_to(read.name);
    column.at("unit").get_to(read.unit);
    column.at("missing_codes").get_to(read.missing_codes);
  }
  file.at("missing").get_to(saved.missing);
  file.at("keep_codes").get_to(saved.keep_codes);
  file.at("count_posterior").get_to(saved.count_posterior);
  if (std::ssize(saved.columns) != saved.fit.num_columns()) {
    throw InputError(fmt::format("it names {} columns, but its clusters have {}.",
                                 saved.columns.size(), saved.fit.num_columns()));
  }
  if (!std::ranges::all_of(saved.count_posterior, [](double p) { return p >= 0 && p < 1.001; })) {
    throw InputError("its count_posterior does not hold probabilities.");
  }
  return saved;
}

}  // namespace

std::string SavedFit::to_json() const {
  json file{{"format", format_name},    {"version", format_version},
            {"columns", json::array()}, {"missing", missing},
            {"keep_codes", keep_codes}, {"count_posterior", count_posterior}};
  for (const NumberColumn& column : columns) {
    file["columns"].push_back(
        {{"name", column.name}, {"unit", column.unit}, {"missing_codes", column.missing_codes}});
  }
  file["fit"] = json::parse(fit.to_json());
  return file.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

SavedFit SavedFit::from_json(std::string_view text, std::string_view source) {
  const auto refusal = [&](std::string_view cause) {
    return InputError(fmt::format(
        "{} cannot be read as a fit: {}\n`posterity cluster FILE --save FIT` writes one.", source,
        cause));
  };
  try {
    return read_fields(json::parse(text, refuse_deep_nesting));
  } catch (const json::parse_error& error) {
    throw refusal(fmt::format("it is not JSON from byte {} on.", error.byte));
  } catch (const json::exception& error) {
    const std::string_view cause = error.what();  // It starts with a tag in brackets.
    throw refusal(fmt::format("{}.", cause.substr(cause.find("] ") + 2)));
  } catch (const InputError& error) {
    throw refusal(error.what());
  }
}

}  // namespace posterity
