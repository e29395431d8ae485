#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/checks.h"
#include "posterity/analysis.h"

namespace posterity {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClusterSummary, centre, scale, widening, mean, root, mean_weight,
                                   covariance_weight)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImputationModel, ranges, clusters)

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
    if (!column.at("low").is_null()) column.at("low").get_to(read.low);
    if (!column.at("high").is_null()) column.at("high").get_to(read.high);
    read.decimal = column.at("decimal_comma").get<bool>() ? ',' : '.';
  }
  file.at("missing").get_to(saved.missing);
  file.at("keep_codes").get_to(saved.keep_codes);
  file.at("count_posterior").get_to(saved.count_posterior);
  file.at("imputation").get_to(saved.imputation);
  file.at("fill").get_to(saved.fill);
  if (std::ssize(saved.columns) != saved.fit.num_columns()) {
    throw InputError(fmt::format("it names {} columns, but its clusters have {}.",
                                 saved.columns.size(), saved.fit.num_columns()));
  }
  if (!std::ranges::all_of(saved.count_posterior, [](double p) { return p >= 0 && p < 1.001; })) {
    throw InputError("its count_posterior does not hold probabilities.");
  }
  if (!saved.fill.empty() && saved.fill.size() != saved.columns.size()) {
    throw InputError("its fill does not have one value for each column.");
  }
  if (!saved.imputation.clusters.empty() &&
      !is_usable(saved.imputation, saved.fit.num_columns(), saved.fit.num_clusters())) {
    throw InputError("its imputation does not match its clusters.");
  }
  return saved;
}

}  // namespace

std::vector<double> fill_values(MatrixView points, Fill fill) {
  std::vector<double> fills(points.cols());
  for (Index j = 0; j < points.cols(); ++j) {
    std::vector<double> seen;
    for (Index i = 0; i < points.rows(); ++i) {
      if (!std::isnan(points(i, j))) seen.push_back(points(i, j));
    }
    if (fill == Fill::mean) {
      for (const double value : seen) fills[j] += value / static_cast<double>(seen.size());
    } else if (!seen.empty()) {
      std::ranges::sort(seen);
      fills[j] = std::midpoint(seen[(seen.size() - 1) / 2], seen[seen.size() / 2]);
    }
  }
  return fills;
}

Assignment SavedFit::assign(MatrixView points, std::optional<int> threads) const {
  Assignment unfilled = fit.assign(points, threads);
  if (fill.empty()) return unfilled;
  Matrix filled(points);
  for (Index i = 0; i < filled.rows(); ++i) {
    for (Index j = 0; j < filled.cols(); ++j) {
      if (std::isnan(filled(i, j))) filled(i, j) = fill.at(j);
    }
  }
  Assignment assignment = fit.assign(filled, threads);
  // As in the fit, a value that was filled in does not make its row an outlier.
  assignment.outliers = std::move(unfilled.outliers);
  return assignment;
}

std::string SavedFit::to_json() const {
  json file{{"format", format_name},    {"version", format_version},
            {"columns", json::array()}, {"missing", missing},
            {"keep_codes", keep_codes}, {"count_posterior", count_posterior},
            {"imputation", imputation}, {"fill", fill}};
  for (const NumberColumn& column : columns) {
    file["columns"].push_back({{"name", column.name},
                               {"unit", column.unit},
                               {"missing_codes", column.missing_codes},
                               {"low", column.low},
                               {"high", column.high},
                               {"decimal_comma", column.decimal == ','}});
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
