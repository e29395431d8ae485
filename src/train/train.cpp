#include "posterity/train.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/cpu/Utils.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/context.h"
#include "base/stored.h"
#include "nn/kept_draws.h"
#include "train/device.h"
#include "train/loop.h"
#include "train/plan.h"
#include "train/team.h"
#include "train/trainers.h"

namespace posterity {
namespace {

namespace fs = std::filesystem;

struct Architecture {
  std::string_view name;
  std::unique_ptr<Trainer> (*make_trainer)(const TrainerSetup&);
  std::vector<std::string_view> keys;  ///< What its recipe's [model] may hold.
};

const Architecture& find_architecture(const Metadata& metadata) {
  static const std::vector<Architecture> all{
      {"slots",
       make_slot_trainer,
       {"max_clusters", "min_rows", "max_rows", "max_columns", "max_missing_percent", "width",
        "pair_width", "blocks", "seeds", "max_slots", "rounds", "chains", "weights",
        "slot_features", "pair_features", "table_columns", "table_clusters"}},
      {"rows",
       make_row_trainer,
       {"max_clusters", "min_rows", "max_rows", "min_columns", "max_columns", "max_missing_percent",
        "beta", "width", "heads", "hidden", "blocks", "growing_steps"}},
      {"pfn", make_pfn_trainer, {"max_rows",    "min_columns",    "max_columns",    "usual_columns",
                                 "widths",      "queries",        "width",          "heads",
                                 "hidden",      "blocks",         "buckets",        "basis",
                                 "length",      "variance",       "noise_variance", "length_shape",
                                 "length_rate", "variance_shape", "variance_rate",  "units",
                                 "activation",  "classes",        "outer_buckets",  "trend"}},
      {"tabular",
       make_tabular_trainer,
       {"max_rows", "max_columns", "max_classes", "queries", "width", "heads", "hidden", "blocks"}},
  };
  std::vector<std::string_view> names(all.size());
  std::ranges::transform(all, names.begin(), &Architecture::name);
  const std::string name = choice_entry(metadata, "architecture", names);
  return *std::ranges::find(all, name, &Architecture::name);
}

/// Runs `action`, and adds the recipe's name to what it says of [model].
template <class Action>
decltype(auto) reading_model(const Recipe& recipe, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).ends_with('.')) throw;  // A whole sentence, of the prior.
    throw InputError(fmt::format("{}, [model]: {}.", recipe.source, error.what()));
  }
}

bool processor_has_bfloat16() {
  return std::ranges::any_of(at::cpu::get_cpu_capabilities(), [](const auto& capability) {
    return capability.first.ends_with("bf16") && capability.second.toBool();
  });
}

Compute choose_compute(const TrainOptions& options) {
  Compute compute;
  compute.device = device_named(options.device);
  if (compute.device.is_cuda()) at::globalContext().lazyInitDevice(at::kCUDA);
  if (options.precision == Precision::bfloat16 ||
      (options.precision == Precision::automatic &&
       (compute.device.is_cuda() || processor_has_bfloat16()))) {
    compute.products = at::kBFloat16;
  }
  return compute;
}

/// While it lives, subnormal floats are flushed to zero on this thread and on those that it starts.
/// Gradients behind a saturated softmax are full of them, and each costs as much as a hundred other
/// operations. And libtorch keeps each operation on one thread, since ours take parts of the batch.
struct TrainingMode {
  TrainingMode() {
    at::globalContext().setFlushDenormal(true);
    at::set_num_threads(1);
  }
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;
  ~TrainingMode() {
    at::globalContext().setFlushDenormal(false);
    at::set_num_threads(callers_threads);
  }

  int callers_threads = at::get_num_threads();
};

/// Where a run writes, known to be writable.
struct Destination {
  fs::path output;
  fs::path checkpoint;
};

Destination find_destination(const fs::path& usual, const std::optional<fs::path>& recipe,
                             const TrainOptions& options) {
  const Team& team = options.team;
  if (team.rank < 0 || team.rank >= team.size || (team.size > 1 && !team.sum)) {
    throw InputError("A team needs a rank below its size and, unless that is 1, a way to sum.");
  }
  Destination to{options.output.value_or(usual)};
  to.checkpoint = options.checkpoint.value_or(to.output.string() + ".checkpoint");
  if (team.rank != 0) return to;
  std::vector<fs::path> inputs;
  if (recipe) inputs.push_back(*recipe);
  if (options.start_from && shipped_model(*options.start_from).empty()) {
    inputs.emplace_back(*options.start_from);
  }
  check_writable({to.output, to.checkpoint}, inputs);
  check_model_output(to.output, options.overwrite);
  std::error_code failure;
  if (options.snapshots) fs::create_directories(*options.snapshots, failure);
  if (failure) {
    throw InputError(
        fmt::format("{}: cannot create it: {}.", options.snapshots->string(), failure.message()));
  }
  return to;
}

void run(Recipe recipe, const CheckedPrior* own, const Destination& to,
         const TrainOptions& options) {
  const Architecture& architecture =
      reading_model(recipe, [&]() -> auto& { return find_architecture(recipe.metadata); });
  check_model_keys(recipe, architecture.keys);
  recipe.metadata["format_version"] = std::to_string(model_format_version);

  const TrainingMode mode;
  Parameters parameters(choose_compute(options));
  const TrainerSetup setup{recipe, parameters, Context::threads(), own};
  const std::unique_ptr<Trainer> trainer = reading_model(recipe, [&] {
    if ((text_entry(recipe.metadata, "prior") == "own") != (own != nullptr)) {
      throw InputError("a sampler goes with the prior \"own\", and with no other");
    }
    return architecture.make_trainer(setup);
  });
  const TensorFile model = run_training(setup, *trainer, own ? store_draws(own->kept()) : Tensors(),
                                        to.checkpoint, options);
  if (options.team.rank == 0) {
    write_file(to.output, encode_safetensors(model));
    fs::remove(to.checkpoint);
  }
  // No process goes on before the file is there.
  static_cast<void>(broadcast(options.team, "", parameters.compute().device));
}

/// How many steps fit into the budget, from a trial that takes a fiftieth of it and is thrown away.
std::int64_t affordable_steps(const CheckedPrior& prior, Resources resources, const Budget& budget,
                              const Destination& to, const TrainOptions& options) {
  using Clock = std::chrono::steady_clock;
  struct Enough {
    double seconds_a_step;
  };
  constexpr std::int64_t untimed = 5;  // The first steps also compile kernels and claim memory.
  constexpr std::int64_t most = 100'000'000;
  const double seconds = 60 * budget.minutes;
  Clock::time_point start;
  TrainOptions trial;
  trial.device = options.device;
  trial.precision = options.precision;
  trial.progress = [&](const TrainProgress& progress) {
    if (progress.step == untimed) start = Clock::now();
    if (progress.step <= untimed) return;
    const double spent = std::chrono::duration<double>(Clock::now() - start).count();
    if (spent > seconds / 50 || progress.step == 1000) {  // That is before the first checkpoint.
      throw Enough{spent / static_cast<double>(progress.step - untimed)};
    }
  };
  resources.processes = 1;
  try {
    run(parse_recipe(plan_recipe(prior, resources, most, budget.seed), prior.prior().name), &prior,
        to, trial);
  } catch (const Enough& enough) {
    return static_cast<std::int64_t>(
        std::clamp<double>(0.95 * seconds / enough.seconds_a_step, 1, most));
  }
  return most;
}

/// A new recipe or, where timing decided it, the checkpoint's, so that a resumed run keeps to it.
std::string recipe_for(const CheckedPrior& prior, const Budget& budget, const Destination& to,
                       const TrainOptions& options) {
  if (!budget.steps && fs::exists(to.checkpoint)) {
    std::string text;
    open_model(to.checkpoint, {},
               [&](const TensorFile& file) { text = text_entry(file.metadata, "recipe"); });
    return text;
  }
  const int processes = options.team.size;
  const Resources resources{budget.minutes * Context::threads() * processes,
                            choose_compute(options).device.is_cuda(), processes};
  // With the steps given, the plan must not depend on the hardware's size.
  if (budget.steps) {
    return plan_recipe(prior, {static_cast<double>(*budget.steps) / 1000, resources.gpu, processes},
                       *budget.steps, budget.seed);
  }
  return plan_recipe(prior, resources, affordable_steps(prior, resources, budget, to, options),
                     budget.seed);
}

}  // namespace

fs::path train(const fs::path& recipe_path, const TrainOptions& options) {
  const Context context(options.threads, options.poll);
  Recipe recipe = parse_recipe(read_file(recipe_path, max_recipe_bytes), recipe_path.string());
  const Destination to = find_destination(fs::path(recipe_path).replace_extension(".safetensors"),
                                          recipe_path, options);
  if (options.seed) replace_seed(recipe, *options.seed);
  std::optional<CheckedPrior> own;
  if (options.prior) own.emplace(*options.prior, recipe.seed);
  run(std::move(recipe), own ? &*own : nullptr, to, options);
  return to.output;
}

fs::path train(const OwnPrior& prior, const Budget& budget, const TrainOptions& options) {
  if (!(budget.minutes > 0 && budget.minutes <= 1e6) || budget.steps.value_or(1) < 1 ||
      budget.steps.value_or(1) > 1'000'000'000 || budget.seed > INT64_MAX) {
    throw InputError(
        "The minutes must be above 0 and up to a million, the steps from 1 to a billion, and the "
        "seed below 2^63.");
  }
  const Context context(options.threads, options.poll);
  const Destination to = find_destination(prior.name + ".safetensors", std::nullopt, options);
  const CheckedPrior own(prior, budget.seed);
  const std::string text =
      broadcast(options.team, options.team.rank == 0 ? recipe_for(own, budget, to, options) : "",
                choose_compute(options).device);
  run(parse_recipe(text, "the recipe for " + prior.name), &own, to, options);
  return to.output;
}

}  // namespace posterity
