#include "evaluate/report/models.h"

#include <fmt/format.h>

#include "base/text.h"
#include "plot/json.h"

namespace posterity {
namespace {

using nlohmann::json;

std::string tasks_of(const PredictCard& card) {
  if (card.max_classes == 0) return "Regression";
  if (card.regression) return "Regression and classification";
  return fmt::format("Classification into up to {} classes", with_commas(card.max_classes));
}

}  // namespace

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
