#include "predict/suggest/hyper_parameters.h"

#include <Eigen/Cholesky>
#include <numbers>

namespace posterity::suggestion {
namespace {

constexpr int forecast_draws = 8;
/// With more trials than this the posterior is narrow, and its mode stands for it.
constexpr Index max_trials_for_draws = 200;
/// The time of a fit grows with the cube of the trials, and more would hardly move it.
constexpr Index max_fitted_trials = 400;
/// In nats, by which one correlation must lead for the other to be dropped.
constexpr double clear_lead = 3;
/// Of ample noise against slight noise, before any trial. Too much hope costs more than too little.
constexpr double log_odds_of_noise = 1;
/// In nats, by which one of those two must lead for the other to be dropped.
constexpr double negligible_lead = 4;

using Curvature = Eigen::LLT<Eigen::MatrixXd>;

struct Mode {
  Evidence evidence;
  Vector position;
  double log_density = 0;
  WarpedProcess model;
  double log_odds = 0;  ///< Of its prior.
};

Mode find_mode(Evidence evidence, Vector start) {
  const auto density = [&](const Vector& x, Vector& gradient) {
    return evidence.log_density(x, &gradient);
  };
  const SamplerDiagnostics run =
      inference::climb(density, start, {.max_steps = 60, .tolerance = 0.01});
  const double log_density =
      std::isfinite(run.objective.value_or(NAN)) ? evidence.log_density(start, nullptr) : -HUGE_VAL;
  WarpedProcess model = evidence.model();
  return {std::move(evidence), std::move(start), log_density, std::move(model)};
}

/// The Cholesky factor of minus the Hessian, by differences of gradients. Where that is not
/// positive definite, more of the prior's curvature is added until it is.
Curvature curvature_at(Mode& mode) {
  constexpr double step = 0.01;
  const Index size = mode.position.size();
  Vector here(size);
  Vector there(size);
  (void)mode.evidence.log_density(mode.position, &here);
  Eigen::MatrixXd curvature = Eigen::MatrixXd::Identity(size, size);
  for (Index k = 0; k < size; ++k) {
    if (std::isfinite(
            mode.evidence.log_density(mode.position + step * Vector::Unit(size, k), &there)))
      curvature.col(k) = (here - there) / step;
  }
  curvature = (curvature + curvature.transpose()).eval() / 2;
  Curvature factor(curvature);
  while (factor.info() != Eigen::Success) {
    curvature.diagonal().array() += 0.5 + 0.1 * curvature.diagonal().array().abs();
    factor.compute(curvature);
  }
  return factor;
}

/// Elliptical slice sampling (Murray, Adams and MacKay) about the normal approximation at the mode.
/// The nearer the posterior is to that, the fewer proposals a step takes.
std::vector<WarpedProcess> sample_about(Mode& mode, const Curvature& curvature, Random& random) {
  constexpr int most_proposals = 12;
  Vector state = Vector::Zero(mode.position.size());
  const auto excess = [&](const Vector& white) {
    return mode.evidence.log_density(mode.position + curvature.matrixU().solve(white), nullptr) +
           white.squaredNorm() / 2;
  };
  double height = mode.log_density;
  WarpedProcess model = mode.model;
  std::vector<WarpedProcess> models;
  models.reserve(forecast_draws);
  for (int draw = 0; draw < forecast_draws; ++draw) {
    Vector other(state.size());
    for (double& x : other) x = random.normal();
    const double level = height + std::log(random.uniform());
    double angle = random.uniform(0, 2 * std::numbers::pi);
    double low = angle - 2 * std::numbers::pi;
    double high = angle;
    for (int attempt = 0; attempt < most_proposals; ++attempt) {
      const Vector proposal = state * std::cos(angle) + other * std::sin(angle);
      if (const double found = excess(proposal); found > level) {
        state = proposal;
        height = found;
        model = mode.evidence.model();
        break;
      }
      (angle < 0 ? low : high) = angle;
      angle = random.uniform(low, high);
    }
    models.push_back(model);
  }
  return models;
}

/// A few noisy trials can be fitted exactly by short lengths, and a climb from slight noise stops
/// there. This looks for the other explanation, unless it is out of reach.
std::optional<Mode> find_noisy_mode(const Space& space, const Observations& observations,
                                    const Mode& exact) {
  Evidence evidence(space, observations, Correlation::matern, ample_noise);
  Vector plain = Vector::Zero(evidence.size());
  Vector near = exact.position;
  near[evidence.size() - 3] = -2;  // The noise, at the low end of its prior.
  const double best_start =
      std::max(evidence.log_density(plain, nullptr), evidence.log_density(near, nullptr));
  // More than a climb gains from there, in nats.
  const double reach = 10 + static_cast<double>(evidence.size());
  if (best_start < exact.log_density - reach) return std::nullopt;
  Mode mode = find_mode(std::move(evidence), std::move(plain));
  if (!std::isfinite(mode.log_density)) return std::nullopt;
  mode.log_odds = log_odds_of_noise;
  return mode;
}

/// Draws about each mode, weighted by Laplace's approximation to its mass.
std::vector<WeightedProcess> draw_from(std::span<Mode> modes, Index trials, Random& random) {
  if (trials > max_trials_for_draws)
    return {{std::ranges::max_element(modes, {}, &Mode::log_density)->model}};
  std::vector<Curvature> curvatures(modes.size());
  Eigen::ArrayXd masses(std::ssize(modes));
  for (Index m = 0; m < masses.size(); ++m) {
    curvatures[m] = curvature_at(modes[m]);
    masses[m] = modes[m].log_odds + modes[m].log_density -
                curvatures[m].matrixLLT().diagonal().array().log().sum();
  }
  masses -= masses.maxCoeff();
  masses = (masses > -negligible_lead).select(masses.exp(), 0);
  std::vector<WeightedProcess> draws;
  draws.reserve(modes.size() * forecast_draws);
  for (Index m = 0; m < masses.size(); ++m) {
    if (masses[m] == 0) continue;
    for (WarpedProcess& model : sample_about(modes[m], curvatures[m], random))
      draws.push_back({std::move(model), masses[m] / (masses.sum() * forecast_draws)});
  }
  return draws;
}

}  // namespace

ProcessModels fit_models(const Space& space, const Observations& observations, Random random) {
  if (observations.points.rows() > max_fitted_trials) {
    const std::vector<Index> rows = head_and_sample(observations.points.rows(), max_fitted_trials);
    Observations fewer{take_rows(observations.points, rows), std::vector<double>(rows.size())};
    std::ranges::transform(rows, fewer.losses.begin(),
                           [&](Index i) { return observations.losses[i]; });
    return fit_models(space, fewer, random);
  }
  Evidence evidence(space, observations, Correlation::matern);
  Vector start = Vector::Zero(evidence.size());
  Mode rough = find_mode(std::move(evidence), start);
  if (!std::isfinite(rough.log_density)) inference::refuse_target();
  start = rough.position;
  start[std::ssize(space.dimensions())] -=
      0.7;  // A smoother function varies as fast on shorter lengths.
  const Mode smooth = find_mode({space, observations, Correlation::squared_exponential}, start);

  ProcessModels models;
  if (rough.log_density > smooth.log_density - clear_lead) models.modes.push_back(rough.model);
  if (smooth.log_density > rough.log_density - clear_lead) models.modes.push_back(smooth.model);
  std::optional<Mode> noisy = find_noisy_mode(space, observations, rough);
  std::vector<Mode> explanations;
  explanations.push_back(std::move(rough));
  if (noisy) explanations.push_back(std::move(*noisy));
  models.draws = draw_from(explanations, observations.points.rows(), random);
  return models;
}

}  // namespace posterity::suggestion
