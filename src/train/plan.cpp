#include "train/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/toml.h"
#include "nn/model_file.h"

namespace posterity {
namespace {

template <class Size>
std::pair<Index, Index> range_of(const CheckedPrior& prior, Size size) {
  const auto [least, most] = std::ranges::minmax_element(prior.survey(), {}, size);
  return {size(*least), size(*most)};
}

Index rows_of(const DataSet& draw) { return draw.inputs.rows(); }
Index columns_of(const DataSet& draw) { return draw.inputs.cols(); }
Index classes_of(const DataSet& draw) { return draw.num_classes; }

std::string in_toml(const std::string& text) {
  std::ostringstream out;
  out << toml::value(text);
  return out.str();
}

/// The `general` model's network and search, which then learn on from its weights.
std::string clustering_model(const CheckedPrior& prior) {
  const Metadata general = decode_safetensors(shipped_model("general")).metadata;
  const auto [least_rows, most_rows] = range_of(prior, rows_of);
  std::string text = fmt::format(
      "architecture = \"slots\"\nweights = \"general\"\nmax_clusters = {}\nmin_rows = {}\n"
      "max_rows = {}\nmax_columns = {}\nmax_missing_percent = 50\n",
      std::clamp<Index>(range_of(prior, classes_of).second + 1, 2, 20),
      std::min<Index>(least_rows, 100), std::clamp<Index>(most_rows, 100, 1000),
      range_of(prior, columns_of).second);
  for (const char* key :
       {"width", "pair_width", "blocks", "seeds", "max_slots", "rounds", "chains"}) {
    text += fmt::format("{} = {}\n", key, general.at(key));
  }
  return text;
}

std::string prediction_model(const CheckedPrior& prior, const Resources& resources) {
  const auto [least_columns, most_columns] = range_of(prior, columns_of);
  const Index rows = range_of(prior, rows_of).second;
  const bool large = resources.gpu || resources.core_minutes > 120;
  std::string text = fmt::format(
      "architecture = \"pfn\"\nmax_rows = {}\nmin_columns = {}\nmax_columns = {}\nqueries = 48\n"
      "width = {}\nheads = 4\nhidden = {}\nblocks = {}\n",
      std::min<Index>(most_known(rows), large ? 2000 : 500), least_columns, most_columns,
      large ? 128 : 64, large ? 256 : 96,
      large                        ? 6
      : resources.core_minutes > 4 ? 4
                                   : 3);
  if (prior.prior().job == Job::regression) {
    return text + fmt::format("buckets = {}\nouter_buckets = 24\nbasis = 64\ntrend = \"linear\"\n",
                              large ? 1024 : 512);
  }
  const auto seen = static_cast<int>(range_of(prior, classes_of).second);
  return text + fmt::format("classes = {}\n", prior.prior().classes.value_or(std::max(seen, 2)));
}

}  // namespace

std::string plan_recipe(const CheckedPrior& prior, const Resources& resources, std::int64_t steps,
                        std::uint64_t seed) {
  const OwnPrior& own = prior.prior();
  const bool clustering = own.job == Job::clustering;
  return fmt::format(
      "[model]\nname = {}\ndescription = {}\nprior = \"own\"\n{}\n"
      "[training]\nseed = {}\noptimiser = \"{}\"\nweight_decay = 0.01\ncheckpoint_every = {}\n"
      "validation_sets = 100\n\n"
      "[[stage]]\nsteps = {}\nwarmup_steps = {}\nbatch = {}\nlearning_rate = {}\n",
      in_toml(own.name), in_toml(own.description),
      clustering ? clustering_model(prior) : prediction_model(prior, resources), seed,
      clustering ? "adamw" : "muon", std::clamp<std::int64_t>(steps / 10, 10, 2000), steps,
      std::min<std::int64_t>(steps / 20, 100), (resources.gpu ? 128 : 16) * resources.processes,
      clustering ? 0.001 : 0.003);
}

void replace_seed(Recipe& recipe, std::uint64_t seed) {
  if (seed == recipe.seed) return;
  if (seed > INT64_MAX) throw InputError("The seed must be below 2^63.");
  std::string& text = recipe.metadata.at("recipe");
  toml::table root = toml::parse(text);
  root["training"].as_table()->insert_or_assign("seed", static_cast<std::int64_t>(seed));
  text = (std::ostringstream() << root << '\n').str();
  recipe.seed = seed;
}

}  // namespace posterity
