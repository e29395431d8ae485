#include "predict/reference/bnn.h"

#include <algorithm>

#include "base/context.h"
#include "kernels/perceptron.h"
#include "predict/normal.h"
#include "predict/priors/process.h"

namespace posterity::inference {
namespace {

Perceptron network_of(const BnnPrior& prior, const double* weights) {
  return {weights, prior.hidden, prior.activation == Activation::linear};
}

class NetworkPosterior final : public Posterior {
 public:
  NetworkPosterior(const BnnPrior& prior, Matrix weights)
      : prior_(prior), weights_(std::move(weights)) {}

  [[nodiscard]] Prediction predict(MatrixView queries) const override {
    check_magnitudes(queries);
    constexpr Index block_rows = 128;
    Prediction prediction{.probabilities = Matrix(queries.rows(), 2)};
    const auto answer = [&](Index block) {
      const Index top = block * block_rows;
      const Index rows = std::min(block_rows, queries.rows() - top);
      const Matrix points = as_points({queries.row(top).data(), rows, queries.cols()});
      Matrix units(prior_.hidden, points.cols());
      std::vector<double> logits(points.cols());
      Matrix sums(2, points.cols());
      for (Index draw = 0; draw < weights_.rows(); ++draw) {
        run_perceptron(network_of(prior_, weights_.row(draw).data()), points, units.data(),
                       logits.data());
        add_class_probabilities(logits.data(), points.cols(), &sums(0, 0), &sums(1, 0));
      }
      for (Index i = 0; i < rows; ++i) {
        for (const Index k : {0, 1}) {
          prediction.probabilities(top + i, k) = sums(k, i) / (sums(0, i) + sums(1, i));
        }
      }
    };
    parallel_for((queries.rows() + block_rows - 1) / block_rows, answer);
    return prediction;
  }

 private:
  BnnPrior prior_;
  Matrix weights_;
};

}  // namespace

NetworkTarget::NetworkTarget(const BnnPrior& prior, const DataSet& known)
    : prior_(prior),
      rows_(known.inputs.rows()),
      points_(as_points(known.inputs)),
      signs_(points_.cols()),
      units_(prior.hidden, points_.cols()),
      logits_(points_.cols()) {
  for (Index i = 0; i < rows_; ++i) signs_[i] = 2 * known.targets[i] - 1;
}

std::unique_ptr<Target> NetworkTarget::clone() const {
  return std::make_unique<NetworkTarget>(*this);
}

double NetworkTarget::evaluate(const Vector& position, Vector& gradient) {
  const Perceptron network = network_of(prior_, position.data());
  run_perceptron(network, points_, units_.data(), logits_.data());
  const double likelihood = score_perceptron(network, points_, signs_.data(), units_.data(),
                                             logits_.data(), gradient.data());
  gradient -= position;
  return likelihood - position.squaredNorm() / 2 - position.size() * log_root_tau;
}

Vector NetworkTarget::draw_from_prior(Random& random) const {
  Vector position(prior_.hidden * (points_.rows() + 2) + 1);
  for (double& weight : position) weight = random.normal();
  return position;
}

Vector NetworkTarget::identified(const Vector& position) {
  const Index watched = std::min<Index>(rows_, 16);
  Vector values(watched + 2);
  const Perceptron network = network_of(prior_, position.data());
  run_perceptron(network, points_, units_.data(), logits_.data());
  for (Index k = 0; k < watched; ++k) values[k + 2] = logits_[k * rows_ / watched];
  Vector gradient(position.size());
  values[0] = score_perceptron(network, points_, signs_.data(), units_.data(), logits_.data(),
                               gradient.data());
  values[1] = position.squaredNorm();
  return values;
}

std::unique_ptr<Posterior> average_networks(const BnnPrior& prior, Matrix weights) {
  return std::make_unique<NetworkPosterior>(prior, std::move(weights));
}

}  // namespace posterity::inference
