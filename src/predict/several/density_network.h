// Densities of one number between two bounds, fitted by gradient descent.
#pragma once

#include <vector>

#include "kernels/truncated.h"
#include "posterity/random.h"
#include "predict/archive.h"

namespace posterity {

/// One example in each column.
struct DensityExamples {
  Panel inputs;  ///< The last row is all ones.
  Panel cases;   ///< As `truncated_log_densities` takes them.
};

/// A mixture density network (Bishop, 1994).
class DensityNetwork {
 public:
  DensityNetwork() = default;
  /// Starts near the standard normal distribution, and learns for as long as `held` gains.
  DensityNetwork(const DensityExamples& examples, const DensityExamples& held, Random random);

  /// As `truncated_log_densities` takes them.
  [[nodiscard]] Panel mixtures(const Panel& inputs) const;

  void store(Archive& archive, Index inputs);

 private:
  class Learner;

  /// Outputs by inputs. The last unit of each hidden layer is the constant 1, for the next's
  /// biases.
  std::vector<Panel> layers_;
};

/// One normal distribution, whose mean is linear in the last two inputs. A least-squares fit is too
/// timid and too narrow once it is cut off at the bounds, and this one allows for them.
class CutNormal {
 public:
  CutNormal() = default;
  explicit CutNormal(const DensityExamples& examples);

  /// As `truncated_log_densities` takes them.
  [[nodiscard]] Panel mixtures(const Panel& inputs) const;

  void store(Archive& archive);

 private:
  Panel weights_;
};

}  // namespace posterity
