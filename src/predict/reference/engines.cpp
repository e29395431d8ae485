#include "predict/reference/engines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/context.h"
#include "base/option_checks.h"
#include "predict/priors/priors.h"
#include "predict/reference/bnn.h"
#include "predict/reference/gp.h"

namespace posterity {
namespace {

using enum PredictEngine;
using inference::Fit;

constexpr int max_total_draws = 200'000;
// Each prediction holds a normal for every process, so more draws than this are thinned.
constexpr Index max_processes = 4000;

std::string_view name_of(PredictEngine engine) {
  constexpr std::array<std::string_view, 5> names = {"pfn", "exact", "mle", "nuts", "svi"};
  return names.at(static_cast<std::size_t>(engine));
}

void check_option(std::string_view name, std::optional<int> value, int low, int high,
                  PredictEngine engine, std::initializer_list<PredictEngine> readers) {
  if (!value) return;
  require_reader(name, engine, readers, name_of);
  require_option_range(name, *value, low, high);
}

struct Limit {
  PredictEngine engine;
  Index max_rows;
};

// `limits` lists the engines that suit the prior.
void check_request(std::string_view prior, std::initializer_list<Limit> limits,
                   const DataSet& known, const PredictOptions& options) {
  const Limit* limit = std::ranges::find(limits, options.engine, &Limit::engine);
  if (limit == limits.end()) {
    std::vector<std::string_view> names = {name_of(pfn)};
    for (const Limit& other : limits) names.push_back(name_of(other.engine));
    throw InputError(fmt::format("the engine {} does not suit the prior {}. Choose one of: {}.",
                                 name_of(options.engine), prior, fmt::join(names, ", ")));
  }
  check_sampler_options(options);
  if (known.inputs.rows() > limit->max_rows) {
    throw InputError(fmt::format(
        "the engine {} takes up to {} known rows under the prior {}, found {}. Use fewer rows.",
        name_of(options.engine), limit->max_rows, prior, known.inputs.rows()));
  }
  inference::check_magnitudes(known.inputs);
  inference::check_magnitudes({known.targets.data(), std::ssize(known.targets), 1});
}

Fit draw_parameters(inference::Target& target, const PredictOptions& options) {
  const SamplerOptions& given = options.reference;
  if (options.engine == svi) {
    inference::SviSettings settings;
    settings.steps = given.steps.value_or(settings.steps);
    settings.draws = given.draws.value_or(settings.draws);
    return run_svi(target, settings, Random(options.seed));
  }
  inference::NutsSettings settings;
  settings.chains = given.chains.value_or(settings.chains);
  settings.draws = given.draws.value_or(settings.draws);
  settings.warmup = given.warmup.value_or(settings.draws);
  if (settings.chains * settings.draws > max_total_draws) {
    throw InputError(fmt::format("chains times draws may be up to {}, found {} times {}.",
                                 max_total_draws, settings.chains, settings.draws));
  }
  return run_nuts(target, settings, Random(options.seed));
}

void record(const SamplerDiagnostics& run, Index total_draws, const PredictOptions& options,
            Posterior& posterior) {
  posterior.diagnostics = run;
  if (!run.converged && options.engine == nuts) {
    posterior.warnings.push_back(
        Diagnostic("not_converged", fmt::format("The chains disagree (R-hat {:.2f}, expected under "
                                                "{}), so the predictions are rough.",
                                                *run.r_hat, inference::r_hat_limit))
            .advise(fmt::format("Raise {{}} from {}.", run.iterations), {{"draws"}}));
  } else if (!run.converged) {
    posterior.warnings.push_back(
        Diagnostic(
            "not_converged",
            fmt::format(
                "The optimiser had not converged after {} steps, so the predictions are rough.",
                run.iterations))
            .advise("Raise {}, or scale the data to the model's range.", {{"steps"}}));
  }
  if (run.divergences.value_or(0) * Index{100} > total_draws) {
    posterior.warnings.push_back(
        Diagnostic("divergences", fmt::format("{} of {} trajectories diverged, so the chains may "
                                              "have missed part of the posterior.",
                                              *run.divergences, total_draws))
            .advise("Raise {}, or scale the data to the model's range.", {{"warmup"}}));
  }
}

std::unique_ptr<Posterior> run(const GpPrior& prior, const DataSet& known,
                               const PredictOptions& options) {
  check_request("gp", {{exact, 5000}}, known, options);
  return inference::condition({process_of(prior, known.inputs.cols())}, known);
}

Fit fit_hyper_parameters(const GpHyperPrior& prior, const DataSet& known,
                         const PredictOptions& options) {
  using inference::Measure;
  inference::HyperTarget target(prior, known,
                                options.engine == mle ? Measure::values : Measure::logarithms);
  if (options.engine != mle) return draw_parameters(target, options);
  return maximise(target, target.log_prior_means(), options.reference.steps.value_or(200));
}

std::unique_ptr<Posterior> run(const GpHyperPrior& prior, const DataSet& known,
                               const PredictOptions& options) {
  check_request("gp-hyper", {{mle, 2000}, {nuts, 500}, {svi, 500}}, known, options);
  const Fit fit = fit_hyper_parameters(prior, known, options);
  const Index kept = std::min(fit.draws.rows(), max_processes);
  std::vector<Process> processes;
  processes.reserve(kept);
  for (Index i = 0; i < kept; ++i) {
    processes.push_back(inference::process_at(prior, fit.draws.row(i * fit.draws.rows() / kept)));
  }
  std::unique_ptr<Posterior> posterior = inference::condition(std::move(processes), known);
  record(fit.diagnostics, fit.draws.rows(), options, *posterior);
  return posterior;
}

std::unique_ptr<Posterior> run(const BnnPrior& prior, const DataSet& known,
                               const PredictOptions& options) {
  check_request("bnn", {{nuts, 10'000}, {svi, 100'000}}, known, options);
  inference::NetworkTarget target(prior, known);
  Fit fit = draw_parameters(target, options);
  const Index total_draws = fit.draws.rows();
  std::unique_ptr<Posterior> posterior = inference::average_networks(prior, std::move(fit.draws));
  record(fit.diagnostics, total_draws, options, *posterior);
  return posterior;
}

std::unique_ptr<Posterior> run(const ObjectivePrior& /*prior*/, const DataSet& /*known*/,
                               const PredictOptions& options) {
  throw InputError(fmt::format("the engine {} does not suit the prior objective. Choose pfn.",
                               name_of(options.engine)));
}

}  // namespace

void check_sampler_options(const PredictOptions& options) {
  const SamplerOptions& given = options.reference;
  check_option("chains", given.chains, 1, 64, options.engine, {nuts});
  check_option("draws", given.draws, options.engine == nuts ? 4 : 1, max_total_draws,
               options.engine, {nuts, svi});
  check_option("warmup", given.warmup, 0, max_total_draws, options.engine, {nuts});
  check_option("steps", given.steps, 1, 10'000'000, options.engine, {mle, svi});
}

std::unique_ptr<Posterior> run_reference(const FunctionPrior& prior, const DataSet& known,
                                         const PredictOptions& options) {
  return std::visit(
      [&](const auto& chosen) {
        check(chosen);
        return run(chosen, known, options);
      },
      prior);
}

}  // namespace posterity
