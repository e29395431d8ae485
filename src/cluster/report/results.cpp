#include "cluster/report/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/text.h"
#include "cluster/report/story.h"
#include "mixture/mixture_json.h"
#include "plot/json.h"

namespace posterity {
namespace {

using nlohmann::json;

void write_profiles(const Story& story, JsonWriter& writer) {
  const Profiles& profiles = story.profiles;
  writer.member("sizes", profiles.sizes);
  writer.member("shares", profiles.shares);
  writer.member("descriptions", descriptions(story));
  if (!story.stability.empty())
    writer.member("stability", std::vector(story.stability.begin(), story.stability.end()));
  writer.matrix("means", profiles.means);
  writer.matrix("sds", profiles.sds);
  writer.matrix("medians", {profiles.medians.data(), story.clusters(), story.points.cols()});
  writer.member("separation", profiles.separation);
  writer.list("categories", std::ssize(profiles.categories), 10 * story.clusters(),
              [&](Index k, std::string& text) {
                const CategoryProfile& category = profiles.categories[k];
                text += dump({{"name", category.name},
                              {"levels", category.levels},
                              {"counts", rows_of(category.counts)},
                              {"association", category.association}});
              });
}

// Empty for a column of numbers.
std::span<const std::string> levels_of(const Findings& findings, Index j) {
  if (findings.variables.empty()) return {};
  return findings.variables[j].levels;
}

json imputed_json(const Story& story, const ImputedCell& cell) {
  const std::span<const std::string> levels = levels_of(story, cell.column);
  const auto shown = [&](double value) {
    return levels.empty() ? json(value) : json(levels[static_cast<std::size_t>(value)]);
  };
  json entry{{"row", cell.row},
             {"column", story.columns[cell.column]},
             {"value", shown(cell.value)},
             {"low", shown(cell.low)},
             {"high", shown(cell.high)}};
  if (cell.probability) entry["probability"] = *cell.probability;
  return entry;
}

// `first` is one of the column's imputed cells.
void add_imputed_columns(const Findings& findings, const std::vector<ImputedCell>& cells,
                         const ImputedCell& first, std::vector<AddedColumn>& columns) {
  const Index j = first.column;
  const MatrixView points = findings.points;
  const std::string name = column_name(findings, j);
  const std::span<const std::string> levels = levels_of(findings, j);
  const auto where_missing = [&cells, points, j](auto part) {
    return [&cells, points, j, part](Index i) -> double {
      if (!std::isnan(points(i, j))) return NAN;
      const auto place = [](const ImputedCell& cell) { return std::pair(cell.row, cell.column); };
      return std::invoke(part, *std::ranges::lower_bound(cells, std::pair(i, j), {}, place));
    };
  };
  // A level that the fit did not see has no text here, and leaves the cell empty.
  const double end = levels.empty() ? HUGE_VAL : static_cast<double>(levels.size());
  const auto filled = [imputed = where_missing(&ImputedCell::value), points, j, end](Index i) {
    return points(i, j) < end ? points(i, j) : imputed(i);
  };
  columns.push_back({name + "_imputed", filled, false, {levels.begin(), levels.end()}});
  if (levels.empty()) {
    columns.push_back({name + "_low", where_missing(&ImputedCell::low)});
    columns.push_back({name + "_high", where_missing(&ImputedCell::high)});
  }
  if (first.probability) {
    const auto probability = [](const ImputedCell& cell) { return cell.probability.value_or(NAN); };
    columns.push_back({name + "_probability", where_missing(probability), true});
  }
}

// The keys whose size does not grow with the rows.
json small_keys(const Findings& findings, double seconds) {
  const Clustering& clustering = findings.clustering;
  const std::optional<int> second = runner_up(clustering.count_posterior, clustering.num_clusters);
  return {{"clusters", clustering.num_clusters},
          {"count_posterior", clustering.count_posterior},
          {"runner_up", second && !findings.from_saved_fit ? json(*second) : json()},
          {"columns", findings.columns},
          {"warnings", texts_of(clustering.warnings)},
          {"seconds", seconds}};
}

}  // namespace

void write_json(const Findings& findings, const Imputed& imputed, double seconds,
                std::string_view more_members, const TextSink& sink) {
  const Story story(findings, /*every_median=*/true);
  JsonWriter writer(small_keys(story, seconds), sink);
  sink(more_members);
  writer.object("profiles", [&] { write_profiles(story, writer); });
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
      text += dump(imputed_json(story, (*imputed)[i]));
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

  std::map<Index, const ImputedCell*> with_gaps;
  for (const ImputedCell& cell : *imputed) with_gaps.try_emplace(cell.column, &cell);
  for (const auto& [j, first] : with_gaps) add_imputed_columns(findings, *imputed, *first, columns);
  return columns;
}

}  // namespace posterity
