#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>

#include "base/context.h"
#include "predict/reference/inference.h"

namespace posterity::inference {
namespace {

// The last few steps, which L-BFGS takes the curvature from.
class History {
 public:
  void add(Vector step, Vector fall) {
    const double bend = step.dot(fall);
    if (!(bend > 1e-10 * step.norm() * fall.norm())) return;
    if (moves_.size() == 10) moves_.pop_front();
    moves_.push_back({std::move(step), std::move(fall), bend});
  }

  // The gradient times minus the inverse of the Hessian, by the two-loop recursion.
  Vector newton_step(Vector gradient) {
    if (moves_.empty()) return gradient;
    for (Move& move : std::views::reverse(moves_)) {
      move.share = move.step.dot(gradient) / move.bend;
      gradient -= move.share * move.fall;
    }
    gradient *= moves_.back().bend / moves_.back().fall.squaredNorm();
    for (const Move& move : moves_) {
      gradient += (move.share - move.fall.dot(gradient) / move.bend) * move.step;
    }
    return gradient;
  }

 private:
  struct Move {
    Vector step;
    Vector fall;  ///< Of the gradient, over the step.
    double bend;
    double share = 0;
  };

  std::deque<Move> moves_;
};

}  // namespace

SamplerDiagnostics climb(const Differentiable& function, Vector& position,
                         const ClimbSettings& settings) {
  const Index size = position.size();
  Vector gradient(size);
  double value = function(position, gradient);
  if (!std::isfinite(value)) return {.objective = value};

  History history;
  Vector next(size);
  Vector next_gradient(size);
  SamplerDiagnostics diagnostics;
  while (true) {
    const Vector direction = history.newton_step(gradient);
    const double slope = direction.dot(gradient);  // Twice the gain that a full step should bring.
    diagnostics.converged = slope <= settings.tolerance;
    if (diagnostics.converged || diagnostics.iterations == settings.max_steps) break;

    // Backtracking, from a step that moves no parameter by more than 1.
    const double reach = diagnostics.iterations == 0 ? settings.first_step : 1;
    double length = std::min(1.0, reach / direction.lpNorm<Eigen::Infinity>());
    double next_value = value;
    bool gained = false;
    for (int halvings = 0; halvings < 20 && !gained; ++halvings) {
      Context::poll();
      next = position + length * direction;
      next_value = function(next, next_gradient);
      gained = std::isfinite(next_value) && next_value > value + 1e-4 * length * slope;
      length /= 2;
    }
    if (!gained) {
      diagnostics.converged = slope <= 1e-3;  // What is left is lost in rounding.
      break;
    }
    history.add(next - position, gradient - next_gradient);
    position = next;
    gradient = next_gradient;
    value = next_value;
    ++diagnostics.iterations;
  }
  diagnostics.objective = value;
  return diagnostics;
}

Fit maximise(Target& target, Vector start, int max_steps) {
  const SamplerDiagnostics run =
      climb(std::bind_front(&Target::evaluate, &target), start, {.max_steps = max_steps});
  if (!std::isfinite(run.objective.value_or(NAN))) refuse_target();
  return {Matrix(MatrixView(start.data(), 1, start.size())), run};
}

}  // namespace posterity::inference
