#include "cluster/networks/slots/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "nn/features.h"

namespace posterity {
namespace {

constexpr int most_table_columns = 100'000;
constexpr int most_table_clusters = 1000;

}  // namespace

SlotSettings read_settings(const Metadata& metadata) {
  const bool gaussian =
      choice_entry(metadata, "prior", {"gaussian", "general", "own"}) == "gaussian";
  const int max_clusters = whole_entry(metadata, "max_clusters", 1, 50);
  const std::vector<std::string_view> slot_names = slot_feature_names();
  SlotSettings settings{
      .family = gaussian ? Family::gaussian : Family::general,
      .max_clusters = max_clusters,
      .max_rows = whole_entry(metadata, "max_rows", 100, max_neighbour_rows),
      .max_columns = whole_entry(metadata, "max_columns", 1, gaussian ? max_slot_dims : 2000),
      .width = whole_entry(metadata, "width", width_block, 1024, width_block),
      .pair_width = whole_entry(metadata, "pair_width", width_block, 256, width_block),
      .blocks = whole_entry(metadata, "blocks", 1, 16),
      .seeds = whole_entry(metadata, "seeds", 2, 100),
      .max_slots = whole_entry(metadata, "max_slots", max_clusters, 100),
      .rounds = whole_entry(metadata, "rounds", 1, 20),
      .chains = whole_entry(metadata, "chains", 1, 32),
      .slot_features = read_features(metadata, "slot_features", slot_names, unnamed_slot_features),
      .pair_features =
          read_features(metadata, "pair_features", pair_feature_names(), unnamed_pair_features)};
  settings.discrete = !gaussian && std::ranges::any_of(settings.slot_features, [&](int feature) {
    return slot_names[feature] == "has_discrete";
  });
  if (!gaussian && metadata.contains("table_clusters")) {
    settings.table_clusters =
        whole_entry(metadata, "table_clusters", max_clusters, most_table_clusters);
  }
  return settings;
}

ModelCard read_card(const Metadata& metadata) {
  const SlotSettings settings = read_settings(metadata);
  const bool projects = settings.family == Family::general && metadata.contains("table_columns");
  return {.name = text_entry(metadata, "name"),
          .description = text_entry(metadata, "description"),
          .max_clusters = settings.table_clusters.value_or(settings.max_clusters),
          .min_rows = whole_entry(metadata, "min_rows", 2, 100),
          .max_rows = settings.max_rows,
          .max_columns = projects ? whole_entry(metadata, "table_columns", settings.max_columns,
                                                most_table_columns)
                                  : settings.max_columns,
          .max_missing = whole_entry(metadata, "max_missing_percent", 0, 99) / 100.0};
}

SlotModel::SlotModel(TensorFile contents)
    : ClusterNetwork(std::move(contents), {}),
      settings(read_settings(file.metadata)),
      network(settings, stored_parameters(file.tensors)) {
  card = read_card(file.metadata);
}

}  // namespace posterity
