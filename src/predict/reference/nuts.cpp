#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "base/context.h"
#include "metrics/convergence.h"
#include "predict/reference/inference.h"

namespace posterity::inference {
namespace {

constexpr int max_depth = 10;
constexpr double target_acceptance = 0.8;
// A step that gains this much energy has left the true trajectory.
constexpr double divergent_energy = 1000;

struct Point {
  Vector position;
  Vector gradient;
  double log_density = 0;
};

// Momenta are divided by the root of the mass matrix, which makes them standard normal.
struct State {
  Point point;
  Vector momentum;

  [[nodiscard]] double energy() const { return momentum.squaredNorm() / 2 - point.log_density; }
};

// Consecutive states of a trajectory, by what it takes to draw one and to see a U-turn.
struct Stretch {
  Vector first_momentum;
  Vector last_momentum;
  Vector momentum_sum;
  Point pick;
  double weight = 0;  ///< The sum of exp(-energy), relative to the trajectory's start.

  void reset(const State& state, double state_weight) {
    first_momentum = last_momentum = momentum_sum = state.momentum;
    pick = state.point;
    weight = state_weight;
  }

  // Appends `next`, whose pick replaces this one's if `takes_pick`. Returns false on a U-turn: of
  // the whole, or of either part with one state of the other.
  bool append(Stretch& next, bool takes_pick) {
    const auto advances = [](const Vector& from, const Vector& to, const auto& sum) {
      return from.dot(sum) > 0 && to.dot(sum) > 0;
    };
    const bool goes_on =
        advances(first_momentum, next.last_momentum, momentum_sum + next.momentum_sum) &&
        advances(first_momentum, next.first_momentum, momentum_sum + next.first_momentum) &&
        advances(last_momentum, next.last_momentum, last_momentum + next.momentum_sum);
    momentum_sum += next.momentum_sum;
    last_momentum.swap(next.last_momentum);
    if (takes_pick) std::swap(pick, next.pick);
    weight += next.weight;
    return goes_on;
  }
};

struct Transition {
  double acceptance = 0;  ///< The mean of the states' Metropolis probabilities.
  int steps = 0;
  bool diverged = false;
};

class Sampler {
 public:
  Sampler(Target& target, Random random) : target_(target), random_(random) {
    for (int tries = 0; tries < 100; ++tries) {
      Context::poll();
      current_.gradient = current_.position = target.draw_from_prior(random_);
      current_.log_density = target.evaluate(current_.position, current_.gradient);
      if (!std::isfinite(current_.log_density)) continue;
      scales = Vector::Ones(current_.position.size());
      return;
    }
    refuse_target();
  }

  [[nodiscard]] const Vector& position() const { return current_.position; }

  // Doubles or halves the step size until one step's acceptance crosses the target.
  void guess_step_size() {
    double factor = 0;
    for (int tries = 0; tries < 100; ++tries) {
      launch();
      const double wanted = leapfrog(step_size) < -std::log(target_acceptance) ? 2 : 0.5;
      if (factor != 0 && wanted != factor) {
        step_size *= std::min(wanted, 1.0);
        return;
      }
      factor = wanted;
      step_size *= factor;
    }
  }

  Transition advance() {
    launch();
    tail_ = head_;
    whole_.reset(head_, 1);
    transition_ = {};
    double step = step_size;
    for (int depth = 0; depth < max_depth; ++depth) {
      if (random_.chance(0.5)) {
        step = -step;
        std::swap(head_, tail_);
        whole_.first_momentum.swap(whole_.last_momentum);
      }
      Stretch& next = spares_[depth];
      if (!extend(depth, step, next)) break;
      // Favouring the new half keeps the distribution, and moves further.
      if (!whole_.append(next, random_.chance(next.weight / whole_.weight))) break;
    }
    current_ = whole_.pick;
    transition_.acceptance /= transition_.steps;
    return transition_;
  }

  double step_size = 1;
  Vector scales;  ///< The root of the inverse of the diagonal mass matrix.

 private:
  void launch() {
    head_.point = current_;
    head_.momentum.resize(scales.size());
    for (double& p : head_.momentum) p = random_.normal();
    start_energy_ = head_.energy();
  }

  // Moves the head, and returns the energy gained since the launch.
  double leapfrog(double step) {
    Context::poll();
    Point& point = head_.point;
    head_.momentum += step / 2 * scales.cwiseProduct(point.gradient);
    point.position += step * scales.cwiseProduct(head_.momentum);
    point.log_density = target_.evaluate(point.position, point.gradient);
    head_.momentum += step / 2 * scales.cwiseProduct(point.gradient);
    const double gain = head_.energy() - start_energy_;
    return std::isfinite(gain) ? gain : std::numeric_limits<double>::infinity();
  }

  // Makes `out` the next 2^depth states. Returns false if they diverge or hold a U-turn.
  bool extend(int depth, double step, Stretch& out) {
    if (depth == 0) {
      const double gain = leapfrog(step);
      // Only a chain on its way in from a poor start sheds energy enough to meet the cap.
      out.reset(head_, std::exp(std::min(-gain, 600.0)));
      transition_.acceptance += std::min(out.weight, 1.0);
      transition_.steps += 1;
      transition_.diverged = gain > divergent_energy;
      return !transition_.diverged;
    }
    Stretch& next = spares_[depth - 1];
    return extend(depth - 1, step, out) && extend(depth - 1, step, next) &&
           out.append(next, random_.uniform() * (out.weight + next.weight) < next.weight);
  }

  Target& target_;
  Random random_;
  Point current_;
  State head_;  ///< The end of the trajectory that is growing.
  State tail_;
  Stretch whole_;
  std::array<Stretch, max_depth> spares_;  ///< Entry d holds a stretch of 2^d states.
  double start_energy_ = 0;
  Transition transition_;
};

// Dual averaging of the log step size, with the constants of Hoffman and Gelman (2014).
class StepTuner {
 public:
  explicit StepTuner(double step_size)
      : anchor_(std::log(10 * step_size)), average_(std::log(step_size)) {}

  // Returns the step size to try next.
  double learn(double acceptance) {
    count_ += 1;
    shortfall_ += (target_acceptance - acceptance - shortfall_) / (count_ + 10);
    const double log_size = anchor_ - shortfall_ * std::sqrt(count_) / 0.05;
    average_ += (log_size - average_) * std::pow(count_, -0.75);
    return std::exp(log_size);
  }

  [[nodiscard]] double settled() const { return std::exp(average_); }

 private:
  double anchor_;
  double average_;
  double shortfall_ = 0;
  double count_ = 0;
};

// The borders of the windows that each give a new mass matrix. They double in length, between a
// first and a last stretch that tune the step size alone.
std::vector<int> window_borders(int warmup) {
  if (warmup < 30) return {};
  if (warmup < 150) return {warmup * 15 / 100, warmup - std::max(warmup / 10, 10)};
  std::vector<int> borders = {75};
  const int end = warmup - 50;
  for (int length = 25; borders.back() + 3 * length <= end; length *= 2) {
    borders.push_back(borders.back() + length);
  }
  borders.push_back(end);
  return borders;
}

void warm_up(Sampler& sampler, int warmup) {
  sampler.guess_step_size();
  StepTuner tuner(sampler.step_size);
  int done = 0;
  const auto advance = [&] {
    sampler.step_size = tuner.learn(sampler.advance().acceptance);
    ++done;
  };
  const std::vector<int> borders = window_borders(warmup);
  for (std::size_t window = 1; window < borders.size(); ++window) {
    while (done < borders[window - 1]) advance();
    Vector mean = Vector::Zero(sampler.scales.size());
    Vector squares = mean;
    double count = 0;
    while (done < borders[window]) {
      advance();
      count += 1;
      const Vector gap = sampler.position() - mean;
      mean += gap / count;
      squares += gap.cwiseAbs2() * (count - 1) / count;
    }
    // As if five more draws had a variance of 0.001, which keeps a stuck chain's scales positive.
    sampler.scales = ((squares.array() + 5e-3) / (count + 4)).sqrt();
    sampler.guess_step_size();
    tuner = StepTuner(sampler.step_size);
  }
  while (done < warmup) advance();
  // The average of a few wide swings is worse than a fresh guess.
  sampler.step_size = tuner.settled();
  if (warmup < 10) sampler.guess_step_size();
}

}  // namespace

Fit run_nuts(const Target& target, const NutsSettings& settings, const Random& random) {
  Random unused = random;
  const Vector example = target.draw_from_prior(unused);
  const Index total = Index{settings.chains} * settings.draws;
  Matrix draws(total, example.size());
  Matrix traces(target.clone()->identified(example).size(), total);
  std::vector<int> divergences(settings.chains);
  parallel_for(settings.chains, [&](Index chain) {
    const std::unique_ptr<Target> own = target.clone();
    Sampler sampler(*own, random.split(chain));
    warm_up(sampler, settings.warmup);
    for (Index i = chain * settings.draws; i < (chain + 1) * settings.draws; ++i) {
      divergences[chain] += sampler.advance().diverged ? 1 : 0;
      Vector::Map(draws.row(i).data(), draws.cols()) = sampler.position();
      const Vector identified = own->identified(sampler.position());
      for (Index k = 0; k < traces.rows(); ++k) traces(k, i) = identified[k];
    }
  });

  double r_hat = 0;
  auto effective = static_cast<double>(total);
  for (Index k = 0; k < traces.rows(); ++k) {
    const TraceSummary summary = summarize({traces.row(k).data(), settings.chains, settings.draws});
    r_hat = std::max(r_hat, summary.r_hat);
    effective = std::min(effective, summary.effective_draws);
  }
  // A lone chain that never moves has constant traces, which `summarize` takes for agreement.
  if (std::ranges::equal(draws.row(0), draws.row(settings.draws - 1))) {
    r_hat = std::numeric_limits<double>::infinity();
    effective = std::min<double>(effective, settings.chains);
  }
  return {std::move(draws),
          {.converged = r_hat < r_hat_limit,
           .iterations = settings.draws,
           .r_hat = r_hat,
           .effective_draws = effective,
           .divergences = std::reduce(divergences.begin(), divergences.end())}};
}

}  // namespace posterity::inference
