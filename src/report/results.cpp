#include "report/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "report/json.h"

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
          {"warnings", clustering.warnings},
          {"seconds", seconds}};
}

std::string tasks_of(const PredictCard& card) {
  if (card.max_classes == 0) return "Regression";
  if (card.regression) return "Regression and classification";
  return fmt::format("Classification into up to {} classes", with_commas(card.max_classes));
}

}  // namespace

void write_json(const Findings& findings, const Imputed& imputed, double seconds,
                std::string_view more_members, int threads, const TextSink& sink) {
  JsonWriter writer(small_keys(findings, seconds), threads, sink);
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

std::string models_json(std::span<const ModelCard> clustering,
                        std::span<const PredictCard> prediction) {
  json list = json::array();
  for (const ModelCard& card : clustering) {
    list.push_back({{"name", card.name},
                    {"job", "cluster"},
                    {"description", card.description},
                    {"max_clusters", card.max_clusters},
                    {"min_rows", card.min_rows},
                    {"max_rows", card.max_rows},
                    {"max_columns", card.max_columns},
                    {"max_missing", card.max_missing}});
  }
  for (const PredictCard& card : prediction) {
    list.push_back({{"name", card.name},
                    {"job", "predict"},
                    {"description", card.description},
                    {"prior", card.prior},
                    {"regression", card.regression},
                    {"max_classes", card.max_classes},
                    {"min_columns", card.min_columns},
                    {"max_columns", card.max_columns},
                    {"max_rows", card.max_rows},
                    {"missing", card.missing},
                    {"categories", card.categories}});
  }
  return dump({{"models", list}}) + '\n';
}

std::string models_text(std::span<const ModelCard> clustering,
                        std::span<const PredictCard> prediction) {
  std::string text;
  const auto add_name = [&](const auto& card, const auto& cards, std::string_view job) {
    text += fmt::format("{}{} ({}for `{}`)\n  {}\n", text.empty() ? "" : "\n", card.name,
                        &card == &cards.front() ? "the default " : "", job, card.description);
  };
  for (const ModelCard& card : clustering) {
    add_name(card, clustering, "cluster");
    text += fmt::format(
        "  Up to {} and {}, with up to {:.0f}% of cells missing.\n"
        "  Trained on {} to {}; a longer table is sampled, and then every row is assigned.\n",
        counted(card.max_clusters, "cluster"), counted(card.max_columns, "column"),
        100 * card.max_missing, card.min_rows, counted(card.max_rows, "row"));
  }
  for (const PredictCard& card : prediction) {
    add_name(card, prediction, "predict");
    text += fmt::format("  {} from {} to {} and up to {}.\n  It takes {}, {} missing cells.\n",
                        tasks_of(card), card.min_columns, counted(card.max_columns, "input"),
                        counted(card.max_rows, "known row"),
                        card.categories ? "numbers and categories" : "numbers only",
                        card.missing ? "with or without" : "without");
  }
  return text;
}

}  // namespace posterity
