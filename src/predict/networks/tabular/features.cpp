#include "predict/networks/tabular/features.h"

#include <fmt/format.h>

#include "nn/features.h"
#include "predict/networks/tabular/encoding.h"

namespace posterity {
namespace {

/// A file that names no features reads this many, from the start of each list.
constexpr int unnamed_row_features = 80;
constexpr int unnamed_class_features = 32;

class FeatureNames {
 public:
  void add(const std::vector<std::string_view>& words, std::string_view prefix = "") {
    for (const std::string_view word : words) all.push_back(fmt::format("{}{}", prefix, word));
  }
  void add_for_fits(const std::vector<std::string_view>& words, std::string_view prefix = "") {
    for (int k = 0; k < num_quick_fits; ++k) add(words, fmt::format("{}{}_", prefix, fit_names[k]));
  }
  /// Features that are always 0.
  void pad_to(int size) {
    while (std::ssize(all) < size) all.push_back(fmt::format("zero_{}", all.size()));
  }

  std::vector<std::string> all;
};

}  // namespace

std::vector<std::string> row_feature_names(Task task) {
  using Words = std::vector<std::string_view>;
  const bool numeric = task == Task::regression;
  const Words traits =
      numeric ? Words{"error", "absolute_error", "root_error", "at_lowest", "at_highest"}
              : Words{"surprise", "log_loss", "is_right", "entropy", "squared_loss"};
  FeatureNames names;
  names.add({"log_rows", "log_columns", "columns_a_row", "inverse_rows", "variance"}, "table_");
  names.add_for_fits({"weight", "excess_loss"}, "table_");
  names.add(numeric ? Words{"log_error", "root_error", "at_lowest", "at_highest", "bucket_width",
                            "point_mass_gain", "point_mass_share", "process_noise"}
                    : Words{"log_loss", "surprise", "entropy", "log_classes", "loss_over_entropy",
                            "error_rate", "process_noise"},
            "table_");
  names.add({"variance", "excess_variance", "leverage", "nearest", "missing", "outside", "hidden"});
  names.add(traits, "branch_");
  names.add_for_fits({"excess_loss"}, "branch_");
  names.add(traits, "leaf_");
  names.add_for_fits({"gap"});
  names.add(numeric ? Words{"blend", "disagreement", "above_lowest", "below_highest",
                            "bucket_width", "warp_bend", "leaf_spread", "point_mass_odds"}
                    : Words{"top_odds", "disagreement", "entropy", "top_share", "top_rows"});
  names.pad_to(target_features_at);
  names.add({"is_known"});
  names.add(traits, "own_");
  names.add_for_fits({"excess_loss"}, "own_");
  if (numeric) names.add({"own_point_mass"});
  names.pad_to(row_features);
  return names.all;
}

std::vector<std::string> class_feature_names() {
  FeatureNames names;
  names.add_for_fits({"log_gap", "gap", "log_chance"});
  names.add({"odds", "chance", "geometric_gap", "lift", "log_share", "log_rows", "inverse_rows"});
  names.pad_to(class_features);
  return names.all;
}

void name_tabular_features(Metadata& metadata) {
  metadata["regression_features"] = feature_entry(row_feature_names(Task::regression));
  metadata["classification_features"] = feature_entry(row_feature_names(Task::classification));
  metadata["class_features"] = feature_entry(class_feature_names());
}

void match_tabular_features(TensorFile& file) {
  match_features(file, "regression_features", row_feature_names(Task::regression),
                 unnamed_row_features,
                 {"embed_numbers.straight.weight", "embed_numbers.block.hidden.weight",
                  "numbers.shortcut_exit.weight"});
  match_features(file, "classification_features", row_feature_names(Task::classification),
                 unnamed_row_features,
                 {"embed_classes.straight.weight", "embed_classes.block.hidden.weight"});
  match_features(file, "class_features", class_feature_names(), unnamed_class_features,
                 {"classes.own.weight"});
}

}  // namespace posterity
