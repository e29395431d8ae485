#include "report/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "table/blocks.h"

namespace posterity {
namespace {

using nlohmann::json;

// A file's name can reach a message in any encoding.
std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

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
          {"warnings", clustering.warnings},
          {"seconds", seconds}};
}

}  // namespace

void write_json(const Findings& findings, const Imputed& imputed, double seconds,
                std::string_view more_members, int threads, const TextSink& sink) {
  std::string head = dump(small_keys(findings, seconds));
  head.pop_back();
  sink(head);
  sink(more_members);
  const auto write_list = [&](std::string_view key, Index count, Index width, const auto& append) {
    sink(fmt::format(",\"{}\":[", key));
    write_rows(count, width, threads, sink, [&](Index i, std::string& text) {
      if (i > 0) text += ',';
      append(i, text);
    });
    sink("]");
  };

  const Clustering& clustering = findings.clustering;
  const Index rows = findings.points.rows();
  write_list("labels", rows, 1,
             [&](Index i, std::string& text) { text += std::to_string(clustering.labels[i]); });
  write_list("responsibilities", rows, clustering.responsibilities.cols(),
             [&](Index i, std::string& text) {
               text += '[';
               for (const double probability : clustering.responsibilities.row(i)) {
                 append_number(probability, text);
                 text += ',';
               }
               text.back() = ']';
             });
  write_list("outliers", rows, 1, [&](Index i, std::string& text) {
    text += clustering.outliers[i] != 0 ? "true" : "false";
  });
  if (imputed) {
    write_list("imputed", std::ssize(*imputed), 20, [&](Index i, std::string& text) {
      const ImputedCell& cell = (*imputed)[i];
      text += dump({{"row", cell.row},
                    {"column", findings.columns[cell.column]},
                    {"value", cell.value},
                    {"low", cell.low},
                    {"high", cell.high}});
    });
  }
  sink("}\n");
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

std::string models_json(std::span<const ModelCard> cards) {
  json list = json::array();
  for (const ModelCard& card : cards) {
    list.push_back({{"name", card.name},
                    {"description", card.description},
                    {"max_clusters", card.max_clusters},
                    {"min_rows", card.min_rows},
                    {"max_rows", card.max_rows},
                    {"max_columns", card.max_columns},
                    {"max_missing", card.max_missing}});
  }
  return dump({{"models", list}}) + '\n';
}

std::string models_text(std::span<const ModelCard> cards) {
  std::string text;
  for (const ModelCard& card : cards) {
    text += fmt::format(
        "{}{}{}\n  {}\n  Up to {} and {}, with up to {:.0f}% of cells missing.\n"
        "  Trained on {} to {}; a longer table is sampled, and then every row is assigned.\n",
        text.empty() ? "" : "\n", card.name, text.empty() ? " (the default)" : "", card.description,
        counted(card.max_clusters, "cluster"), counted(card.max_columns, "column"),
        100 * card.max_missing, card.min_rows, counted(card.max_rows, "row"));
  }
  return text;
}

}  // namespace posterity
