#include "evaluate/draws.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <set>

#include "base/text.h"
#include "cluster/networks/rows/network.h"
#include "cluster/networks/slots/model.h"
#include "cluster/priors/training_tables.h"
#include "nn/kept_draws.h"
#include "predict/networks/pfn/settings.h"

namespace posterity {
namespace {

using Sampler = std::function<DataSet(Random&)>;

Index rows_of(const DrawOptions& options) { return options.rows.value_or(100); }

void check_columns(const std::string& model, Index columns, Index least, Index most) {
  if (columns >= least && columns <= most) return;
  throw InputError(fmt::format("the {} model takes {} to {} columns, found {}.", printable(model),
                               least, most, columns));
}

void check_size(const DrawOptions& options, Index columns) {
  check_drawn_cells(static_cast<double>(rows_of(options)) * static_cast<double>(columns + 1) *
                    options.sets);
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
  if (rows_of(options) < 3) throw InputError("a table to cluster needs at least 3 rows.");
  const int most = whole_entry(model, "max_columns", 1, 2000);
  const Index columns = options.columns.value_or(std::min(2, most));
  check_columns(text_entry(model, "name"), columns, 1, most);
  check_size(options, columns);
  return [=](Random& random) {
    MixtureDraw draw = draw_mixture(model, rows_of(options), columns, random);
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
    if (shipped) return shipped->draw(task, rows_of(options), columns, random);
    return std::visit(
        [&](const auto& prior) { return sample(prior, rows_of(options), columns, random); },
        *function);
  };
}

}  // namespace

void check_drawn_cells(double cells) {
  constexpr Index most = 20'000'000;
  if (cells <= most) return;
  throw InputError(
      fmt::format("that would be {:.3g} cells, and the most is {}. Draw fewer at a time.", cells,
                  with_commas(most)));
}

CountedDraw draw_table(const ClusterModel& model, Index rows, Index columns, Random& random) {
  const ModelCard& card = model.card();
  const Metadata& metadata = ClusterNetwork::of(model).file.metadata;
  check_columns(card.name, columns, 1, whole_entry(metadata, "max_columns", 1, 2000));
  CountedDraw draw{draw_mixture(metadata, rows, columns, random)};
  const auto occupied = static_cast<int>(std::set(draw.labels.begin(), draw.labels.end()).size());
  draw.count = metadata.at("prior") == "gaussian"
                   ? draw.num_components
                   : std::min(occupied, whole_entry(metadata, "max_clusters", 1, 100));
  return draw;
}

KeptDraws::KeptDraws(std::vector<DataSet> draws, std::optional<Index> columns)
    : draws_(std::move(draws)) {
  if (draws_.empty()) return;
  if (!columns) {
    keep_commonest_width(draws_);
    return;
  }
  std::erase_if(draws_, [&](const DataSet& draw) { return draw.inputs.cols() != *columns; });
  if (draws_.empty()) {
    throw InputError(fmt::format("the model keeps no draw with {}.", counted(*columns, "column")));
  }
}

Index KeptDraws::usual_rows() const {
  std::vector<Index> rows(draws_.size());
  std::ranges::transform(draws_, rows.begin(), [](const DataSet& d) { return d.inputs.rows(); });
  const auto middle = rows.begin() + (std::ssize(rows) - 1) / 2;
  std::ranges::nth_element(rows, middle);
  return *middle;
}

int KeptDraws::choose(Index rows, int most, int least) {
  std::erase_if(draws_, [&](const DataSet& draw) { return draw.inputs.rows() < rows; });
  if (std::ssize(draws_) < least) {
    throw InputError(fmt::format("that needs {} with {} or more rows, and the model keeps {}.",
                                 counted(least, "draw"), rows, draws_.size()));
  }
  draws_.resize(std::min<Index>(most, std::ssize(draws_)));
  return static_cast<int>(draws_.size());
}

Metadata metadata_of(const std::string& name_or_path) {
  std::vector<std::string> names = ClusterModel::shipped();
  std::ranges::copy(PredictModel::shipped(), std::back_inserter(names));
  Metadata metadata;
  open_model(name_or_path, names, [&](TensorFile file) { metadata = std::move(file.metadata); });
  return metadata;
}

bool is_for_clustering(const Metadata& model) {
  const auto kind = model.find("architecture");
  return kind != model.end() && (kind->second == "slots" || kind->second == "rows");
}

Draws draw_sets(const Metadata& model, const DrawOptions& options) {
  Draws draws{text_entry(model, "prior"), is_for_clustering(model)};
  if (draws.prior == "own") {
    throw InputError(
        "a recipe does not hold a sampler of your own. Sample the trained model, or use "
        "posterity.training.sample in Python.");
  }
  const Sampler sampler = (draws.is_clustering ? cluster_sampler : predict_sampler)(model, options);
  for (int s = 0; s < options.sets; ++s) {
    Random random = Random(options.seed).split(s);
    draws.sets.push_back(sampler(random));
  }
  return draws;
}

Draws draw_sets(const std::string& name_or_path, const DrawOptions& options) {
  const Metadata model = metadata_of(name_or_path);
  if (text_entry(model, "prior") != "own") return draw_sets(model, options);
  if (options.task) throw InputError("a prior of your own has one task.");
  Draws draws{text_entry(model, "name"), is_for_clustering(model)};
  std::vector<DataSet> all =
      draws.is_clustering
          ? kept_draws(ClusterNetwork::of(ClusterModel::load(name_or_path)).file.tensors, INT_MAX)
          : PredictNetwork::of(PredictModel::load(name_or_path)).kept();
  Random(options.seed).shuffle(std::span(all));
  KeptDraws kept(std::move(all), options.columns);
  const int sets = kept.choose(options.rows.value_or(1), options.sets, 1);
  for (int s = 0; s < sets; ++s) {
    DataSet& set =
        draws.sets.emplace_back(first_rows(kept[s], options.rows.value_or(kept[s].inputs.rows())));
    if (draws.is_clustering) set.num_classes = static_cast<int>(std::ranges::max(set.targets)) + 1;
  }
  return draws;
}

}  // namespace posterity
