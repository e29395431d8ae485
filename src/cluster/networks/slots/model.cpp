#include "cluster/networks/slots/model.h"

namespace posterity {

SlotSettings read_settings(const Metadata& metadata) {
  const std::string prior = choice_entry(metadata, "prior", {"gaussian", "general", "own"});
  return {.family = prior == "gaussian" ? Family::gaussian : Family::general,
          .max_clusters = whole_entry(metadata, "max_clusters", 1, 50),
          .max_rows = whole_entry(metadata, "max_rows", 100, max_neighbour_rows),
          .width = whole_entry(metadata, "width", width_block, 1024, width_block),
          .pair_width = whole_entry(metadata, "pair_width", width_block, 256, width_block),
          .blocks = whole_entry(metadata, "blocks", 1, 16),
          .seeds = whole_entry(metadata, "seeds", 2, 100),
          .max_slots =
              whole_entry(metadata, "max_slots", whole_entry(metadata, "max_clusters", 1, 50), 100),
          .rounds = whole_entry(metadata, "rounds", 1, 20),
          .chains = whole_entry(metadata, "chains", 1, 32)};
}

ModelCard read_card(const Metadata& metadata) {
  const SlotSettings settings = read_settings(metadata);
  return {.name = text_entry(metadata, "name"),
          .description = text_entry(metadata, "description"),
          .max_clusters = settings.max_clusters,
          .min_rows = whole_entry(metadata, "min_rows", 2, 100),
          .max_rows = settings.max_rows,
          .max_columns = whole_entry(metadata, "max_columns", 1,
                                     settings.family == Family::gaussian ? max_slot_dims : 2000),
          .max_missing = whole_entry(metadata, "max_missing_percent", 0, 99) / 100.0};
}

SlotModel::SlotModel(TensorFile contents)
    : ClusterNetwork(std::move(contents), {}),
      settings(read_settings(file.metadata)),
      network(settings, stored_parameters(file.tensors)) {
  card = read_card(file.metadata);
}

}  // namespace posterity
