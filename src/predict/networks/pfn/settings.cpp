#include "predict/networks/pfn/settings.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "predict/bucket_borders.h"

namespace posterity {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spread, centre, scale, low, high)

namespace {

/// A recipe may leave a prior's settings out, and gets the paper's.
std::optional<FunctionPrior> read_prior(const Metadata& metadata) {
  const auto read = [&](const std::string& key, double& value) {
    if (metadata.contains(key)) value = real_entry(metadata, key, 1e-6, 1e6);
  };
  const std::string name =
      choice_entry(metadata, "prior", {"gp", "gp-hyper", "bnn", "objective", "own"});
  if (name == "gp") {
    GpPrior prior;
    read("length", prior.length);
    read("variance", prior.variance);
    read("noise_variance", prior.noise_variance);
    return prior;
  }
  if (name == "gp-hyper") {
    GpHyperPrior prior;
    read("length_shape", prior.length_shape);
    read("length_rate", prior.length_rate);
    read("variance_shape", prior.variance_shape);
    read("variance_rate", prior.variance_rate);
    read("noise_variance", prior.noise_variance);
    return prior;
  }
  if (name == "objective") return ObjectivePrior{};
  if (name == "own") return std::nullopt;
  BnnPrior prior;
  if (metadata.contains("units")) prior.hidden = whole_entry(metadata, "units", 1, 1024);
  if (metadata.contains("activation") &&
      choice_entry(metadata, "activation", {"tanh", "linear"}) == "linear") {
    prior.activation = Activation::linear;
  }
  return prior;
}

Spread spread_of(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const auto at = [&](double level) {
    return values[static_cast<std::size_t>(level * static_cast<double>(values.size() - 1))];
  };
  Spread spread{at(0.5), (at(0.9) - at(0.1)) / 2.5631, values.front(), values.back()};
  if (spread.scale == 0)
    spread.scale = spread.high > spread.low ? (spread.high - spread.low) / 2 : 1;
  return spread;
}

}  // namespace

int PfnSettings::features() const {
  return 2 * card.max_columns + 2 + (card.regression ? 3 : card.max_classes);
}

PfnSettings read_pfn_settings(const Metadata& metadata) {
  // Field by field: GCC 14 destroys a nested aggregate twice if a later initialiser throws.
  PfnSettings settings;
  PredictCard& card = settings.card;
  card.name = text_entry(metadata, "name");
  card.description = text_entry(metadata, "description");
  card.prior = text_entry(metadata, "prior");
  card.max_columns = whole_entry(metadata, "max_columns", 1, 64);
  card.max_rows = whole_entry(metadata, "max_rows", 1, 10'000);
  settings.prior = read_prior(metadata);
  settings.shape = read_transformer_shape(metadata);
  if (metadata.contains("min_columns")) {
    card.min_columns = whole_entry(metadata, "min_columns", 1, card.max_columns);
  }
  if (settings.prior) {
    card.max_classes = std::holds_alternative<BnnPrior>(*settings.prior) ? 2 : 0;
  } else if (metadata.contains("classes")) {
    card.max_classes = whole_entry(metadata, "classes", 2, 1000);
  }
  card.regression = card.max_classes == 0;
  settings.shape.coordinates = card.max_columns;
  if (card.regression) settings.buckets = whole_entry(metadata, "buckets", 3, 10'000);
  if (metadata.contains("basis")) {
    settings.basis = whole_entry(metadata, "basis", 0, card.regression ? 1024 : 0, width_block);
  }
  if (metadata.contains("outer_buckets")) {
    settings.outer_buckets = whole_entry(metadata, "outer_buckets", 0, settings.buckets / 4);
  }
  settings.trend =
      metadata.contains("trend") && choice_entry(metadata, "trend", {"none", "linear"}) == "linear";
  if (settings.trend && settings.basis == 0) throw InputError("\"trend\" needs \"basis\"");
  return settings;
}

double Spread::standard(double value, double limit) const {
  return std::clamp((value - centre) / scale, -limit, limit);
}

PfnScaling measure_scaling(const PfnSettings& settings, std::span<const DataSet> draws) {
  std::vector<std::vector<double>> columns(settings.card.max_columns);
  std::vector<double> targets;
  for (const DataSet& draw : draws) {
    for (Index i = 0; i < draw.inputs.rows(); ++i) {
      for (Index j = 0; j < draw.inputs.cols(); ++j) columns[j].push_back(draw.inputs(i, j));
    }
    targets.insert(targets.end(), draw.targets.begin(), draw.targets.end());
  }
  PfnScaling scaling;
  for (std::vector<double>& column : columns)
    scaling.inputs.push_back(spread_of(std::move(column)));
  if (settings.card.regression) {
    scaling.target = spread_of(targets);
    scaling.buckets = std::make_shared<const Buckets>(
        place_buckets(std::move(targets), settings.buckets, settings.outer_buckets));
  }
  return scaling;
}

void write_scaling(const PfnScaling& scaling, Metadata& metadata) {
  nlohmann::json entry{{"inputs", scaling.inputs}};
  if (scaling.buckets) {
    entry["target"] = scaling.target;
    entry["borders"] = scaling.buckets->borders();
  }
  metadata["scaling"] = entry.dump();
}

PfnScaling read_scaling(const PfnSettings& settings, const Metadata& metadata) {
  PfnScaling scaling;
  constexpr std::string_view subject = "its \"scaling\"";
  reading_json(subject, [&] {
    const nlohmann::json entry = parse_json(text_entry(metadata, "scaling"), subject);
    entry.at("inputs").get_to(scaling.inputs);
    if (settings.card.regression) {
      entry.at("target").get_to(scaling.target);
      scaling.buckets =
          std::make_shared<const Buckets>(entry.at("borders").get<std::vector<double>>());
    }
  });
  const auto flat = [](const Spread& spread) { return !(spread.scale > 0); };
  if (std::ssize(scaling.inputs) != settings.card.max_columns || flat(scaling.target) ||
      std::ranges::any_of(scaling.inputs, flat) ||
      (scaling.buckets && scaling.buckets->size() > settings.buckets)) {
    throw InputError("its \"scaling\" does not suit its architecture");
  }
  return scaling;
}

}  // namespace posterity
