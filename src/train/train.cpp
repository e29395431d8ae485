#include "posterity/train.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/cpu/Utils.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/files.h"
#include "base/parallel.h"
#include "train/loop.h"
#include "train/trainers.h"

namespace posterity {
namespace {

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
        "pair_width", "blocks", "seeds", "max_slots", "rounds", "chains"}},
      {"rows",
       make_row_trainer,
       {"max_clusters", "min_rows", "max_rows", "min_columns", "max_columns", "max_missing_percent",
        "beta", "width", "heads", "hidden", "blocks"}},
      {"pfn",
       make_pfn_trainer,
       {"max_rows",    "min_columns",    "max_columns",   "usual_columns",  "queries",
        "width",       "heads",          "hidden",        "blocks",         "buckets",
        "basis",       "length",         "variance",      "noise_variance", "length_shape",
        "length_rate", "variance_shape", "variance_rate", "units",          "activation"}},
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
  if (options.device != "cpu") {
    const std::string& name = options.device;
    const bool numbered = name.size() == 6 && name.starts_with("cuda:") && std::isdigit(name[5]);
    if (name != "cuda" && !numbered) {
      throw InputError(fmt::format("The device must be cpu, cuda or cuda:N, found \"{}\".", name));
    }
    compute.device = at::Device(name);
    const int count = at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0;
    if (std::max<int>(compute.device.index(), 0) >= count) {
      throw InputError(
          fmt::format("There is no device {}: libtorch sees {} GPUs. It needs a CUDA build of "
                      "torch, and a driver.",
                      name, count));
    }
    at::globalContext().lazyInitDevice(at::kCUDA);
  }
  if (options.precision == Precision::bfloat16 ||
      (options.precision == Precision::automatic &&
       (compute.device.is_cuda() || processor_has_bfloat16()))) {
    compute.products = at::kBFloat16;
  }
  return compute;
}

/// Flushes subnormal floats to zero on this thread while it lives. Gradients behind a saturated
/// softmax are full of them, and each costs as much as a hundred other operations.
struct FlushSubnormals {
  FlushSubnormals() { at::globalContext().setFlushDenormal(true); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { at::globalContext().setFlushDenormal(false); }
};

}  // namespace

std::filesystem::path train(const std::filesystem::path& recipe_path, const TrainOptions& options) {
  Recipe recipe = parse_recipe(read_file(recipe_path), recipe_path.string());
  const Architecture& architecture =
      reading_model(recipe, [&]() -> auto& { return find_architecture(recipe.metadata); });
  check_model_keys(recipe, architecture.keys);
  recipe.metadata["format_version"] = std::to_string(model_format_version);
  const auto output =
      options.output.value_or(std::filesystem::path(recipe_path).replace_extension(".safetensors"));
  const auto checkpoint = options.checkpoint.value_or(output.string() + ".checkpoint");
  const std::set paths{weakly_canonical(absolute(recipe_path)), weakly_canonical(absolute(output)),
                       weakly_canonical(absolute(checkpoint))};
  if (paths.size() < 3)
    throw InputError("The recipe, the output and the checkpoint must be three different files.");
  for (const auto& path : {output, checkpoint}) const AtomicFile writable(path);

  const int threads = thread_count(options.threads);
  at::set_num_threads(threads);
  const FlushSubnormals flush;
  Parameters parameters(choose_compute(options));
  const std::unique_ptr<Trainer> trainer = reading_model(
      recipe, [&] { return architecture.make_trainer({recipe, parameters, threads}); });
  write_file(output,
             encode_safetensors(run_training(recipe, parameters, *trainer, checkpoint, options)));
  std::filesystem::remove(checkpoint);
  return output;
}

}  // namespace posterity
