#include "train/loop.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <future>
#include <numbers>
#include <span>

#include "base/context.h"
#include "base/file_kinds.h"
#include "base/stored.h"
#include "nn/model_bytes.h"
#include "train/optimiser.h"
#include "train/team.h"

namespace posterity {
namespace {

/// The model after `step` steps.
TensorFile model_at(std::int64_t step, const TrainerSetup& setup, const Tensors& extra) {
  const Recipe& recipe = setup.recipe;
  TensorFile file{recipe.metadata, setup.parameters.values()};
  file.tensors.insert(extra.begin(), extra.end());
  file.metadata["step"] = std::to_string(step);
  std::int64_t sets = 0;
  for (const Stage& stage : recipe.stages) {
    sets += std::clamp<std::int64_t>(step, 0, stage.steps) * stage.batch;
    step -= stage.steps;
  }
  file.metadata["training_sets"] = std::to_string(sets);
  return file;
}

/// Loads the checkpoint, and returns the number of steps that it has behind it.
std::int64_t resume(const std::string& bytes, const std::filesystem::path& checkpoint,
                    const Recipe& recipe, const Tensors& extra, Parameters& parameters,
                    Optimiser& optimiser) {
  try {
    TensorFile file = decode_model(bytes);
    const std::int64_t step = whole_entry(file.metadata, "step", 1, INT_MAX);
    file.metadata.erase("step");
    file.metadata.erase("training_sets");
    // An older checkpoint does not name its features, and its recipe implies the same ones.
    for (const auto& entry : recipe.metadata) {
      if (entry.first.ends_with("features")) file.metadata.insert(entry);
    }
    const auto is_stored = [&](const auto& entry) {
      return file.tensors.contains(entry.first) &&
             std::ranges::equal(std::as_bytes(std::span(file.tensors.at(entry.first).values)),
                                std::as_bytes(std::span(entry.second.values)));
    };
    if (file.metadata != recipe.metadata || !std::ranges::all_of(extra, is_stored)) {
      throw InputError("it was made from another recipe or prior");
    }
    parameters.load(file.tensors);
    optimiser.load(file.tensors);
    return step;
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: cannot resume from it: {}.", checkpoint.string(), error.what()));
  }
}

/// Loads a model that has run the recipe's first stages, and returns the number of their steps.
/// What it measured of the prior is the same as we did, since the seed is.
std::int64_t start_from(const std::string& model, const Recipe& recipe, Parameters& parameters) {
  std::int64_t step = 0;
  open_model(model, {"the shipped models"}, [&](const TensorFile& file) {
    const Recipe earlier = parse_recipe(text_entry(file.metadata, "recipe"), model);
    const auto settings = [](const Recipe& r) {
      Metadata entries;
      for (const auto& [key, line] : r.model_lines) entries[key] = r.metadata.at(key);
      entries.erase("description");
      return std::tuple(entries, r.seed, r.weight_decay, r.muon, r.cosine);
    };
    if (settings(earlier) != settings(recipe)) {
      throw InputError("its [model] or [training] differs from the recipe's");
    }
    const std::int64_t reached =
        file.metadata.contains("step") ? whole_entry(file.metadata, "step", 1, INT_MAX) : INT64_MAX;
    for (std::size_t s = 0; s < earlier.stages.size() && step < reached; ++s) {
      step += earlier.stages[s].steps;
      if (s >= recipe.stages.size() || earlier.stages[s] != recipe.stages[s] || step > reached) {
        throw InputError("the recipe must begin with the whole stages that it has run");
      }
    }
    parameters.load(file.tensors);
  });
  return step;
}

double learning_rate(const Stage& stage, std::int64_t done, bool cosine) {
  const double rise = static_cast<double>(done + 1) / static_cast<double>(stage.warmup_steps + 1);
  double fall = static_cast<double>(stage.steps - done) /
                static_cast<double>(stage.steps - stage.warmup_steps);
  if (cosine) fall = (1 - std::cos(std::numbers::pi * std::min(fall, 1.0))) / 2;
  return stage.learning_rate * std::min(rise, fall);
}

/// Sets the weights and the optimiser as the options ask, and returns the number of steps done.
std::int64_t begin(const TrainerSetup& setup, const Tensors& extra, Optimiser& optimiser,
                   const std::filesystem::path& checkpoint, const TrainOptions& options) {
  const bool found = options.team.rank == 0 && std::filesystem::exists(checkpoint);
  const std::string bytes =
      broadcast(options.team, found ? read_file(checkpoint, max_model_bytes) : "",
                setup.parameters.compute().device);
  if (found || !bytes.empty()) {
    if (options.resume)
      return resume(bytes, checkpoint, setup.recipe, extra, setup.parameters, optimiser);
    throw InputError(
        Diagnostic("old_checkpoint", checkpoint.string() + " is left from an earlier run.")
            .advise("Pass {} to continue it, or delete it to start again.", {{"resume", "true"}}));
  }
  return options.start_from ? start_from(*options.start_from, setup.recipe, setup.parameters) : 0;
}

std::filesystem::path snapshot_path(const std::filesystem::path& folder, std::int64_t step) {
  return folder / fmt::format("step{:09}.safetensors", step);
}

}  // namespace

void check_model_output(const std::filesystem::path& path, bool overwrite) {
  check_replaceable(path, FileKind::model);
  std::error_code is_no_file;
  if (overwrite || std::filesystem::file_size(path, is_no_file) == 0 || is_no_file) return;
  throw InputError(
      Diagnostic("old_weights", "it holds a trained model.", {.source = path.string()})
          .advise("Choose another name, or pass {} to replace it.", {{"overwrite", "true"}}));
}

TensorFile run_training(const TrainerSetup& setup, const Trainer& trainer, const Tensors& extra,
                        const std::filesystem::path& checkpoint, const TrainOptions& options) {
  const Recipe& recipe = setup.recipe;
  const Team& team = options.team;
  Optimiser optimiser(recipe, setup.parameters);
  TrainProgress progress{.step = begin(setup, extra, optimiser, checkpoint, options)};
  for (const Stage& stage : recipe.stages) {
    progress.steps += stage.steps;
    if (options.snapshots && team.rank == 0 && progress.steps > progress.step) {
      // A run that is resumed may have stopped between a snapshot and its checkpoint.
      check_model_output(snapshot_path(*options.snapshots, progress.steps),
                         options.overwrite || std::filesystem::exists(checkpoint));
    }
    if (stage.batch % team.size == 0) continue;
    throw InputError(fmt::format("{} processes cannot share a batch of {} data sets equally.",
                                 team.size, stage.batch));
  }

  const auto save = [&](bool ends_stage) {
    TensorFile file = model_at(progress.step, setup, extra);
    if (options.snapshots && ends_stage) {
      write_file(snapshot_path(*options.snapshots, progress.step), encode_safetensors(file));
    }
    optimiser.save(file.tensors);
    write_file(checkpoint, encode_safetensors(file));
    progress.validation = trainer.validate(recipe.validation_sets, Random(recipe.seed).split(2));
  };

  std::int64_t end = 0;
  int averaged = 0;
  int failures = 0;
  for (const Stage& stage : recipe.stages) {
    end += stage.steps;
    const int count = stage.batch / team.size;
    const auto prepare = [&] {
      return std::async(setup.threads > 1 ? std::launch::async : std::launch::deferred,
                        &Trainer::prepare, &trainer, Share{team.rank * count, count, progress.step},
                        Random(recipe.seed).split(1).split(progress.step));
    };
    std::future<Lesson> next;
    while (progress.step < end) {
      Context::poll();
      const std::int64_t done = stage.steps - (end - progress.step);
      if (done == 0) optimiser.restart();
      const Lesson lesson = (next.valid() ? std::move(next) : prepare()).get();
      next = ++progress.step < end ? prepare() : std::future<Lesson>();
      const double loss = average_gradients(team, setup.parameters, lesson());
      if (optimiser.step(done + 1, learning_rate(stage, done, recipe.cosine))) {
        averaged = std::min(averaged + 1, 200);
        progress.loss += (loss - progress.loss) / averaged;
        failures = 0;
      } else if (++failures == 20) {
        throw std::runtime_error("Training diverged. Lower the recipe's learning rate.");
      }
      progress.validation.clear();
      if (team.rank == 0 &&
          (progress.step % recipe.checkpoint_every == 0 || progress.step == end)) {
        save(progress.step == end);
      }
      if (options.progress) options.progress(progress);
    }
  }
  return model_at(progress.step, setup, extra);
}

}  // namespace posterity
