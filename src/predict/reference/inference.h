// Methods of inference that know a model by its log density and gradient alone.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <memory>

#include "base/context.h"
#include "posterity/predict.h"

namespace posterity::inference {

using Vector = Eigen::VectorXd;

/// A density over unconstrained parameters. It holds scratch space, so each thread needs its own.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual std::unique_ptr<Target> clone() const = 0;
  /// The log density, which is not finite where rounding defeats it. `gradient` has the size of
  /// `position`.
  [[nodiscard]] virtual double evaluate(const Vector& position, Vector& gradient) = 0;
  [[nodiscard]] virtual Vector draw_from_prior(Random& random) const = 0;
  /// Quantities on which chains that have converged agree.
  [[nodiscard]] virtual Vector identified(const Vector& position) { return position; }
};

/// Equally likely parameters, a row for each draw.
struct Fit {
  Matrix draws;
  SamplerDiagnostics diagnostics;
};

/// Throws the InputError for a target that has no finite density wherever a method starts.
[[noreturn]] void refuse_target();

/// Throws InputError for a value so large that a likelihood could overflow.
void check_magnitudes(MatrixView values);

/// Returns a function's value at a position, and writes its gradient.
using Differentiable = std::function<double(const Vector& position, Vector& gradient)>;

struct ClimbSettings {
  int max_steps = 200;
  double tolerance = 1e-11;  ///< It stops once a step promises less than half of this.
  double first_step = 1;     ///< The most that the first step moves any parameter.
};

/// Moves `position` to a maximum by L-BFGS. The result's objective is the value there, and is not
/// finite if that at the start was not.
SamplerDiagnostics climb(const Differentiable& function, Vector& position,
                         const ClimbSettings& settings);

/// The same for a density, whose maximum is the one draw.
[[nodiscard]] Fit maximise(Target& target, Vector start, int max_steps);

struct NutsSettings {
  int chains = 4;
  int warmup = 500;
  int draws = 500;  ///< At least 4.
};

/// Chains that differ by more than this R-hat have not converged.
inline constexpr double r_hat_limit = 1.05;

/// The No-U-Turn sampler, with multinomial draws from each trajectory. Each chain starts from the
/// prior, and its draws follow those of the last.
[[nodiscard]] Fit run_nuts(const Target& target, const NutsSettings& settings,
                           const Random& random);

struct SviSettings {
  int steps = 4000;
  int draws = 500;
};

/// Bayes-by-Backprop: fits independent normals by stochastic gradients of the evidence lower bound.
[[nodiscard]] Fit run_svi(Target& target, const SviSettings& settings, Random random);

}  // namespace posterity::inference
