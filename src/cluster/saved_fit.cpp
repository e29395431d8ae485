#include <fmt/format.h>

#include <algorithm>

#include "base/stored.h"
#include "mixture/checks.h"
#include "mixture/mixture_json.h"
#include "posterity/analysis.h"
#include "transform/column_json.h"

namespace posterity {

static void from_json(const nlohmann::json& stored, ImputationModel::Range& range) {
  range = static_cast<ImputationModel::Range>(whole_number(stored, 0, 2));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClusterSummary, centre, scale, widening, mean, root, mean_weight,
                                   covariance_weight)

static void to_json(nlohmann::json& stored, const ImputationModel& model) {
  stored = {{"ranges", model.ranges},
            {"clusters", model.clusters},
            {"discrete", nlohmann::json::array()}};
  for (const DiscreteSummary& summary : model.discrete) {
    stored["discrete"].push_back({{"column", summary.column},
                                  {"category", summary.category},
                                  {"values", summary.values},
                                  {"probabilities", summary.probabilities}});
  }
}

static void from_json(const nlohmann::json& stored, ImputationModel& model) {
  stored.at("ranges").get_to(model.ranges);
  stored.at("clusters").get_to(model.clusters);
  for (const nlohmann::json& entry : stored.value("discrete", nlohmann::json::array())) {
    DiscreteSummary& summary = model.discrete.emplace_back();
    summary.column = whole_number(entry.at("column"));
    entry.at("category").get_to(summary.category);
    entry.at("values").get_to(summary.values);
    entry.at("probabilities").get_to(summary.probabilities);
  }
}

namespace {

using nlohmann::json;

constexpr std::string_view format_name = "posterity-fit";
constexpr int first_release = 3;
constexpr int format_version = 4;

void check_seal(json& file) {
  if (!file.contains("format") || file["format"] != std::string(format_name)) {
    throw InputError("it has another format");
  }
  const std::int64_t version = whole_number(file.at("version"));
  check_format_version(version, format_version);
  if (version < first_release) {
    throw InputError(fmt::format("its format version is {}, which no release wrote", version));
  }
  const auto stored = file.at("checksum").get<std::string>();
  file.erase("checksum");
  if (stored != json_checksum(file)) {
    throw InputError("its checksum does not match; the file was altered or damaged");
  }
}

ColumnBaseline read_baseline(const json& stored, std::size_t levels) {
  ColumnBaseline baseline;
  stored.at("edges").get_to(baseline.edges);
  stored.at("counts").get_to(baseline.counts);
  const auto is_count = [](double count) { return count >= 0; };
  if (baseline.counts.size() != (levels > 0 ? levels : baseline.edges.size()) + 2 ||
      !std::ranges::all_of(baseline.counts, is_count) || !std::ranges::is_sorted(baseline.edges)) {
    throw InputError("a baseline does not match its column");
  }
  return baseline;
}

// An imputed category is a position among its column's levels.
bool imputes_only_levels(const SavedFit& saved) {
  std::vector<bool> has_summary(saved.levels.size());
  for (const DiscreteSummary& summary : saved.imputation.discrete) {
    const auto levels = static_cast<double>(saved.levels[summary.column].size());
    const auto is_code = [&](double value) { return value >= 0 && value < levels; };
    if (levels == 0) continue;
    if (!summary.category || !std::ranges::all_of(summary.values, is_code)) return false;
    has_summary[summary.column] = true;
  }
  return std::ranges::equal(has_summary, saved.levels, {}, {},
                            [](const auto& levels) { return !levels.empty(); });
}

// Version 3 has neither levels nor baselines.
SavedFit read_fields(const json& file) {
  SavedFit saved{.fit = read_cluster_fit(file.at("fit"))};
  for (const json& column : file.at("columns")) {
    saved.columns.push_back(read_column_format(column.at("name"), column));
    saved.levels.push_back(column.value("levels", std::vector<std::string>()));
    if (column.contains("baseline"))
      saved.baselines.push_back(read_baseline(column.at("baseline"), saved.levels.back().size()));
  }
  if (!saved.baselines.empty() && saved.baselines.size() != saved.columns.size()) {
    throw InputError("only some of its columns have a baseline");
  }
  file.at("missing").get_to(saved.missing);
  file.at("keep_codes").get_to(saved.keep_codes);
  file.at("count_posterior").get_to(saved.count_posterior);
  file.at("imputation").get_to(saved.imputation);
  if (std::ssize(saved.columns) != saved.fit.num_columns()) {
    throw InputError(fmt::format("it names {} columns, but its clusters have {}",
                                 saved.columns.size(), saved.fit.num_columns()));
  }
  if (!std::ranges::all_of(saved.count_posterior, [](double p) { return p >= 0 && p < 1.001; })) {
    throw InputError("its count_posterior does not hold probabilities");
  }
  if (!saved.imputation.clusters.empty() &&
      (!is_usable(saved.imputation, saved.fit.num_columns(), saved.fit.num_clusters()) ||
       !imputes_only_levels(saved))) {
    throw InputError("its imputation does not match its clusters");
  }
  return saved;
}

}  // namespace

std::vector<Variable> SavedFit::variables() const {
  std::vector<Variable> joined(columns.size());
  for (std::size_t j = 0; j < columns.size(); ++j) {
    joined[j] = {columns[j]};
    if (j < levels.size()) joined[j].levels = levels[j];
  }
  return joined;
}

void SavedFit::set_variables(std::span<const Variable> variables) {
  columns.assign(variables.begin(), variables.end());
  levels.resize(variables.size());
  std::ranges::transform(variables, levels.begin(), &Variable::levels);
}

std::string SavedFit::to_json() const {
  json file{{"format", format_name},    {"version", format_version},
            {"columns", json::array()}, {"missing", missing},
            {"keep_codes", keep_codes}, {"count_posterior", count_posterior},
            {"imputation", imputation}};
  for (std::size_t j = 0; j < columns.size(); ++j) {
    json& column = file["columns"].emplace_back(column_format_json(columns[j]));
    column["name"] = columns[j].name;
    if (j < levels.size() && !levels[j].empty()) column["levels"] = levels[j];
    if (j < baselines.size())
      column["baseline"] = {{"edges", baselines[j].edges}, {"counts", baselines[j].counts}};
  }
  file["fit"] = parse_json(fit.to_json(), "The fit");
  // The checksum is of what a reader will find, where NaN is null and text is valid UTF-8.
  file = parse_json(file.dump(-1, ' ', false, json::error_handler_t::replace), "The fit");
  file["checksum"] = json_checksum(file);
  return file.dump() + '\n';
}

SavedFit SavedFit::from_json(std::string_view text, std::string_view source) {
  try {
    json file = parse_json(text, "it");
    return reading_json("it", [&] {
      check_seal(file);
      return read_fields(file);
    });
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "{} cannot be read as a fit: {}.\n`posterity cluster FILE --save FIT` writes one.", source,
        error.what()));
  }
}

}  // namespace posterity
