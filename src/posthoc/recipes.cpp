#include "posthoc/recipes.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

#include "base/stored.h"
#include "base/text.h"
#include "posterity/posthoc/ella.h"
#include "posterity/posthoc/fmgp.h"
#include "posterity/posthoc/mfvi.h"
#include "posterity/posthoc/sngp.h"
#include "posterity/posthoc/valla.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

enum class Answer { no, yes };
constexpr auto words(Answer) { return std::array{"no", "yes"}; }

/// Hands each setting out once, so that those left over can be refused.
class Settings {
 public:
  explicit Settings(const Recipe& recipe) : method_(recipe.method), left_(recipe.settings) {}

  template <class Number>
  std::optional<Number> positive(const std::string& name) {
    const auto entry = left_.extract(name);
    if (entry.empty()) return std::nullopt;
    const std::string& text = entry.mapped();
    const std::optional<Number> value = number_in<Number>(text);
    if (!value || !(*value > 0) || !std::isfinite(*value)) {
      throw InputError(fmt::format("--{}: expected a {}number above zero, found {}.", name,
                                   std::is_integral_v<Number> ? "whole " : "", in_quotes(text)));
    }
    return value;
  }
  std::optional<double> number(const std::string& name) { return positive<double>(name); }
  std::int64_t count(const std::string& name, std::int64_t usual) {
    return positive<std::int64_t>(name).value_or(usual);
  }
  bool flag(const std::string& name) { return left_.erase(name) > 0; }
  template <class Enum>
  std::optional<Enum> choice(const std::string& name) {
    const auto entry = left_.extract(name);
    if (entry.empty()) return std::nullopt;
    return from_word<Enum>("--" + name, entry.mapped());
  }
  template <class Enum>
  Enum choice(const std::string& name, Enum usual) {
    return choice<Enum>(name).value_or(usual);
  }

  void refuse_the_rest() const {
    if (left_.empty()) return;
    throw InputError(fmt::format("--{} has no effect on this fit by {}.", left_.begin()->first,
                                 to_word(method_)));
  }

 private:
  Method method_;
  std::map<std::string, std::string> left_;
};

SparseOptions sparse_options(Settings& settings, const Recipe& recipe,
                             std::optional<double> noise = std::nullopt) {
  return {.start = settings.choice<InducingStart>("inducing-start"),
          .num_inducing = settings.count("inducing", 50),
          .noise_variance = noise ? std::optional(*noise * *noise) : std::nullopt,
          .seed = recipe.seed};
}

SparseFitOptions sparse_fit_options(Settings& settings, const Recipe& recipe) {
  return {.iterations = settings.count("iterations", 1000),
          .rate = settings.number("rate").value_or(1e-2),
          .progress = recipe.progress};
}

class Fitter {
 public:
  Fitter(const Network& network, const Task& task, const Batches& data, const Recipe& recipe)
      : network_(network),
        task_(task),
        data_(data),
        recipe_(recipe),
        settings_(recipe),
        given_noise_(task.likelihood == Likelihood::regression ? settings_.number("noise-sd")
                                                               : std::nullopt) {}

  std::unique_ptr<Posterior> laplace() {
    LaplaceOptions options{.subset = settings_.choice("weights", WeightSubset::last_layer),
                           .structure = settings_.choice("structure", Structure::kron),
                           .seed = recipe_.seed};
    if (options.structure == Structure::lowrank) options.rank = settings_.count("rank", 10);
    if (options.structure == Structure::gp) options.subset_rows = settings_.count("rows", 200);
    const std::optional<double> precision = settings_.number("prior-precision");
    settings_.refuse_the_rest();
    auto fit = std::make_unique<Laplace>(network_, task_, options);
    if (given_noise_) fit->set_sigma_noise(*given_noise_);
    if (precision) fit->set_prior_precision(at::scalar_tensor(*precision, at::kDouble));
    fit->fit(data_, {.progress = recipe_.progress, .validation = recipe_.validation});
    return fit;
  }

  std::unique_ptr<Posterior> ella() {
    const std::optional<double> precision = settings_.number("prior-precision");
    const std::int64_t rows = settings_.count("rows", 500);
    EllaOptions options{.subsample_size = rows,
                        .num_directions = settings_.count("rank", std::min<std::int64_t>(rows, 20)),
                        .prior_precision = precision,
                        .sigma_noise = given_noise_,
                        .seed = recipe_.seed};
    settings_.refuse_the_rest();
    if (options.num_directions > rows) {
      throw InputError(fmt::format("--rank may not exceed --rows, which is {}.", rows));
    }
    auto fit = std::make_unique<Ella>(network_, task_, options);
    fit->fit(data_, {.progress = recipe_.progress});
    if (recipe_.validation) fit->choose_on(*recipe_.validation, recipe_.progress);
    return fit;
  }

  std::unique_ptr<Posterior> valla() {
    const VallaOptions options{sparse_options(settings_, recipe_, given_noise_),
                               settings_.number("prior-precision")};
    SparseFitOptions fitting = sparse_fit_options(settings_, recipe_);
    settings_.refuse_the_rest();
    fitting.validation = recipe_.validation;
    auto fit = std::make_unique<Valla>(network_, task_, options);
    fit->fit(data_, fitting);
    return fit;
  }

  std::unique_ptr<Posterior> fmgp() {
    FmgpOptions options{settings_.choice<FmgpKernel>("kernel"),
                        sparse_options(settings_, recipe_, given_noise_)};
    options.surrogate = settings_.choice("surrogate", Answer::yes) == Answer::yes;
    const SparseFitOptions fitting = sparse_fit_options(settings_, recipe_);
    settings_.refuse_the_rest();
    auto fit = std::make_unique<Fmgp>(network_, task_, options);
    fit->fit(data_, fitting);
    return fit;
  }

  std::unique_ptr<Posterior> mfvi() {
    const MfviOptions options{.prior_precision = settings_.number("prior-precision"),
                              .noise_std = given_noise_,
                              .fixed_means = settings_.flag("fixed-means"),
                              .seed = recipe_.seed};
    MfviFitOptions fitting{.iterations = settings_.count("iterations", 1000),
                           .progress = recipe_.progress};
    fitting.scale_rate = settings_.number("rate").value_or(fitting.scale_rate);
    settings_.refuse_the_rest();
    auto fit = std::make_unique<Mfvi>(network_, task_, options);
    fit->fit(data_, fitting);
    return fit;
  }

  std::unique_ptr<Posterior> sngp() {
    const SngpOptions options{.num_features = settings_.count("features", 1024),
                              .spectral_bound = settings_.number("spectral-bound"),
                              .noise_std = given_noise_,
                              .seed = recipe_.seed};
    SngpFitOptions fitting{.iterations = settings_.positive<std::int64_t>("iterations"),
                           .progress = recipe_.progress};
    fitting.rate = settings_.number("rate").value_or(fitting.rate);
    settings_.refuse_the_rest();
    auto fit = std::make_unique<Sngp>(network_, task_, options);
    fit->fit(data_, fitting);
    return fit;
  }

 private:
  const Network& network_;
  const Task& task_;
  const Batches& data_;
  const Recipe& recipe_;
  Settings settings_;
  std::optional<double> given_noise_;
};

}  // namespace

std::unique_ptr<Posterior> fit_by_recipe(const Network& network, const Task& task,
                                         const Batches& data, const Recipe& recipe) {
  constexpr std::array fits{&Fitter::laplace, &Fitter::ella, &Fitter::valla,
                            &Fitter::fmgp,    &Fitter::mfvi, &Fitter::sngp};
  Fitter fitter(network, task, data, recipe);
  return (fitter.*fits[static_cast<std::size_t>(recipe.method)])();
}

std::unique_ptr<Posterior> fit_to_table(const Batch& table, Likelihood likelihood,
                                        const Batches& data, const Recipe& recipe) {
  Settings settings(recipe);
  const FmgpOptions options{.sparse = sparse_options(settings, recipe),
                            .surrogate = settings.choice("surrogate", Answer::no) == Answer::yes};
  const SparseFitOptions fitting = sparse_fit_options(settings, recipe);
  settings.refuse_the_rest();
  auto fit = std::make_unique<Fmgp>(Fmgp::for_table(table, likelihood, options));
  fit->fit(data, fitting);
  return fit;
}

std::unique_ptr<Posterior> restore(const Network& network, const Archive& archive) {
  if (!archive.texts.contains("method")) {
    throw InputError("This is not the saved fit of a post-hoc method.");
  }
  switch (archive.choice<Method>("method")) {
    case Method::laplace:
      return std::make_unique<Laplace>(network, archive);
    case Method::ella:
      return std::make_unique<Ella>(network, archive);
    case Method::valla:
      return std::make_unique<Valla>(network, archive);
    case Method::fmgp:
      return std::make_unique<Fmgp>(network, archive);
    case Method::mfvi:
      return std::make_unique<Mfvi>(network, archive);
    case Method::sngp:
      break;
  }
  return std::make_unique<Sngp>(network, archive);
}

at::Tensor plain_outputs(const Network& network, const Inputs& inputs) {
  constexpr std::int64_t size = 128;
  const c10::NoGradGuard guard;
  check_inputs(inputs);
  std::vector<at::Tensor> parts;
  for (std::int64_t begin = 0; begin < inputs.rows(); begin += size) {
    parts.push_back(run(network, inputs.slice(begin, begin + size)));
  }
  return at::cat(parts).to(at::kCPU, at::kDouble);
}

}  // namespace posterity::posthoc
