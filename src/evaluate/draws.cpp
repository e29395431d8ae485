#include "evaluate/draws.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cluster/priors/training_tables.h"
#include "cluster/rows/network.h"
#include "cluster/slots/model.h"
#include "predict/pfn/settings.h"

namespace posterity {
namespace {

constexpr double max_cells = 2e7;

using Sampler = std::function<DataSet(Random&)>;

void check_columns(const std::string& model, Index columns, Index least, Index most) {
  if (columns >= least && columns <= most) return;
  throw InputError(fmt::format("the {} model takes {} to {} columns, found {}.", printable(model),
                               least, most, columns));
}

void check_size(const DrawOptions& options, Index columns) {
  const double cells =
      static_cast<double>(options.rows) * static_cast<double>(columns + 1) * options.sets;
  if (cells <= max_cells) return;
  throw InputError(
      fmt::format("that would be {:.3g} cells, and the most is {}. Draw fewer at a time.", cells,
                  with_commas(static_cast<Index>(max_cells))));
}

/// A table without missing cells from a clustering model's prior.
MixtureDraw draw_mixture(const Metadata& model, Index rows, Index columns, Random& random) {
  if (text_entry(model, "architecture") == "rows") {
    return sample(read_row_settings(model).prior, rows, columns, random);
  }
  const SlotSettings settings = read_settings(model);
  return draw_of_size(settings.family, settings.max_clusters, rows, columns, random);
}

Sampler cluster_sampler(const Metadata& model, const DrawOptions& options) {
  if (options.task) throw InputError("a task is for prediction models only.");
  if (options.rows < 3) throw InputError("a table to cluster needs at least 3 rows.");
  const int most = whole_entry(model, "max_columns", 1, 2000);
  const Index columns = options.columns.value_or(std::min(2, most));
  check_columns(text_entry(model, "name"), columns, 1, most);
  check_size(options, columns);
  return [=](Random& random) {
    MixtureDraw draw = draw_mixture(model, options.rows, columns, random);
    return DataSet{
        std::move(draw.points), {draw.labels.begin(), draw.labels.end()}, draw.num_components};
  };
}

Sampler predict_sampler(const Metadata& model, const DrawOptions& options) {
  // A function prior has settings in the metadata. Any other is that of a shipped model.
  const std::string name = text_entry(model, "prior");
  std::optional<PredictModel> shipped;
  PfnSettings settings;
  if (text_entry(model, "architecture") == "pfn") {
    settings = read_pfn_settings(model);
  } else {
    for (const std::string& candidate : PredictModel::shipped()) {
      if (text_entry(metadata_of(candidate), "prior") == name)
        shipped = PredictModel::load(candidate);
    }
  }
  if (!shipped && !settings.prior) {
    throw InputError(fmt::format("the prior {} is not built into Posterity.", in_quotes(name)));
  }
  const PredictCard& card = shipped ? shipped->card() : settings.card;
  const Task task =
      options.task.value_or(card.regression ? Task::regression : Task::classification);
  if (task == Task::regression ? !card.regression : card.max_classes == 0) {
    throw InputError(fmt::format("the prior {} does not have that task.", in_quotes(name)));
  }
  const Index columns = options.columns.value_or(
      std::clamp(task == Task::regression ? 1 : 2, card.min_columns, card.max_columns));
  check_columns(card.name, columns, card.min_columns, card.max_columns);
  check_size(options, columns);
  return [=, function = settings.prior](Random& random) {
    if (shipped) return shipped->draw(task, options.rows, columns, random);
    return std::visit(
        [&](const auto& prior) { return sample(prior, options.rows, columns, random); }, *function);
  };
}

}  // namespace

CountedDraw draw_table(const ClusterModel& model, Index rows, Index columns, Random& random) {
  const ModelCard& card = model.card();
  const Metadata& metadata = model.body().file.metadata;
  check_columns(card.name, columns, 1, card.max_columns);
  CountedDraw draw{draw_mixture(metadata, rows, columns, random)};
  const auto occupied = static_cast<int>(std::set(draw.labels.begin(), draw.labels.end()).size());
  draw.count = metadata.at("prior") == "gaussian" ? draw.num_components
                                                  : std::min(occupied, card.max_clusters);
  return draw;
}

Metadata metadata_of(const std::string& name_or_path) {
  std::vector<std::string> names = ClusterModel::shipped();
  std::ranges::copy(PredictModel::shipped(), std::back_inserter(names));
  Metadata metadata;
  open_model(name_or_path, names, [&](TensorFile file) { metadata = std::move(file.metadata); });
  return metadata;
}

bool is_for_clustering(const Metadata& model) {
  const auto prior = model.find("prior");
  return prior != model.end() && (prior->second == "gaussian" || prior->second == "general");
}

Draws draw_sets(const Metadata& model, const DrawOptions& options) {
  Draws draws{text_entry(model, "prior"), is_for_clustering(model)};
  const Sampler sampler = (draws.is_clustering ? cluster_sampler : predict_sampler)(model, options);
  for (int s = 0; s < options.sets; ++s) {
    Random random = Random(options.seed).split(s);
    draws.sets.push_back(sampler(random));
  }
  return draws;
}

}  // namespace posterity
