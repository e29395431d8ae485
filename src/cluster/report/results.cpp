#include "cluster/report/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "plot/json.h"

namespace posterity {
namespace {

using nlohmann::json;

json rows_of(const Matrix& matrix) {
  json rows = json::array();
  for (Index i = 0; i < matrix.rows(); ++i) {
    rows.push_back(std::vector(matrix.row(i).begin(), matrix.row(i).end()));
  }
  return rows;
}

json profiles_json(const Profiles& profiles) {
  json categories = json::array();
  for (const CategoryProfile& category : profiles.categories) {
    categories.push_back({{"name", category.name},
                          {"levels", category.levels},
                          {"counts", rows_of(category.counts)},
                          {"association", category.association}});
  }
  return {{"sizes", profiles.sizes},
          {"means", rows_of(profiles.means)},
          {"sds", rows_of(profiles.sds)},
          {"separation", profiles.separation},
          {"categories", categories}};
}

// The keys whose size does not grow with the rows.
json small_keys(const Findings& findings, double seconds) {
  const Clustering& clustering = findings.clustering;
  const std::optional<int> second = runner_up(clustering.count_posterior, clustering.num_clusters);
  return {{"clusters", clustering.num_clusters},
          {"count_posterior", clustering.count_posterior},
          {"runner_up", second && !findings.from_saved_fit ? json(*second) : json()},
          {"columns", findings.columns},
          {"profiles", profiles_json(profile(findings.points, clustering, findings.categories))},
          {"warnings", texts_of(clustering.warnings)},
          {"seconds", seconds}};
}

}  // namespace

void write_json(const Findings& findings, const Imputed& imputed, double seconds,
                std::string_view more_members, const TextSink& sink) {
  JsonWriter writer(small_keys(findings, seconds), sink);
  sink(more_members);
  const Clustering& clustering = findings.clustering;
  const Index rows = findings.points.rows();
  writer.list("labels", rows, 1,
              [&](Index i, std::string& text) { text += std::to_string(clustering.labels[i]); });
  writer.matrix("responsibilities", clustering.responsibilities);
  writer.list("outliers", rows, 1, [&](Index i, std::string& text) {
    text += clustering.outliers[i] != 0 ? "true" : "false";
  });
  if (imputed) {
    writer.list("imputed", std::ssize(*imputed), 20, [&](Index i, std::string& text) {
      const ImputedCell& cell = (*imputed)[i];
      text += dump({{"row", cell.row},
                    {"column", findings.columns[cell.column]},
                    {"value", cell.value},
                    {"low", cell.low},
                    {"high", cell.high}});
    });
  }
  writer.finish();
}

std::vector<AddedColumn> result_columns(const Findings& findings, const Imputed& imputed) {
  const Clustering& clustering = findings.clustering;
  std::vector<AddedColumn> columns{{"cluster", [&](Index i) { return clustering.labels[i]; }}};
  for (Index c = 0; c < clustering.responsibilities.cols(); ++c) {
    columns.push_back({fmt::format("probability_{}", c),
                       [&, c](Index i) { return clustering.responsibilities(i, c); }, true});
  }
  columns.push_back({"outlier", [&](Index i) { return clustering.outliers[i]; }});
  if (!imputed) return columns;

  std::set<Index> with_gaps;
  for (const ImputedCell& cell : *imputed) with_gaps.insert(cell.column);
  for (const Index j : with_gaps) {
    const auto add = [&](std::string_view suffix, double ImputedCell::* part) {
      const auto value = [&imputed, points = findings.points, j, part](Index i) -> double {
        if (!std::isnan(points(i, j))) return part == &ImputedCell::value ? points(i, j) : NAN;
        const auto place = [](const ImputedCell& cell) { return std::pair(cell.row, cell.column); };
        return *std::ranges::lower_bound(*imputed, std::pair(i, j), {}, place).*part;
      };
      columns.push_back({fmt::format("{}_{}", findings.columns[j], suffix), value});
    };
    add("imputed", &ImputedCell::value);
    add("low", &ImputedCell::low);
    add("high", &ImputedCell::high);
  }
  return columns;
}

}  // namespace posterity
