#include <algorithm>
#include <cmath>

#include "predict/engines/inference.h"

namespace posterity::inference {

Fit maximise(Target& target, Vector start, int max_steps, Interrupt& interrupt) {
  const Index size = start.size();
  Vector position = std::move(start);
  Vector gradient(size);
  double value = target.evaluate(position, gradient);
  if (!std::isfinite(value)) refuse_target();

  Eigen::MatrixXd curvature =
      Eigen::MatrixXd::Identity(size, size);  // Minus the Hessian's inverse.
  Vector next(size);
  Vector next_gradient(size);
  SamplerDiagnostics diagnostics;
  while (true) {
    const Vector direction = curvature.lazyProduct(gradient);
    const double slope = direction.dot(gradient);  // Twice the gain that a full step should bring.
    const double unit = std::max(1.0, std::abs(value));
    diagnostics.converged = slope <= 1e-12 * unit;
    if (diagnostics.converged || diagnostics.iterations == max_steps) break;

    // Backtracking, from a step that moves no parameter by more than 1.
    double length = std::min(1.0, 1 / direction.lpNorm<Eigen::Infinity>());
    double next_value = value;
    bool gained = false;
    for (int halvings = 0; halvings < 30 && !gained; ++halvings) {
      interrupt.check();
      next = position + length * direction;
      next_value = target.evaluate(next, next_gradient);
      gained = std::isfinite(next_value) && next_value > value + 1e-4 * length * slope;
      length /= 2;
    }
    if (!gained) {
      diagnostics.converged = slope <= 1e-6 * unit;  // What is left is lost in rounding.
      break;
    }

    const Vector step = next - position;
    const Vector change = gradient - next_gradient;
    if (const double bend = step.dot(change); bend > 1e-10 * step.norm() * change.norm()) {
      const Vector image = curvature.lazyProduct(change) / bend;
      const Vector blend = step * (1 + change.dot(image)) / bend - image;
      curvature += blend.lazyProduct(step.transpose()) - step.lazyProduct(image.transpose());
    }
    position = next;
    gradient = next_gradient;
    value = next_value;
    ++diagnostics.iterations;
  }
  diagnostics.objective = value;
  return {Matrix(MatrixView(position.data(), 1, size)), diagnostics};
}

}  // namespace posterity::inference
