// The `objective` network as a model of the results.
#include <fmt/format.h>

#include <algorithm>

#include "base/eigen.h"
#include "posterity/predict.h"
#include "predict/suggest/surrogate.h"

namespace posterity::suggestion {
namespace {

const PredictModel& objective_model() {
  static const PredictModel model = PredictModel::load("objective");
  return model;
}

Eigen::Map<const Eigen::ArrayXd> as_array(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

/// The network learned to maximise targets of about mean 0 and variance 1.
class NetworkSurrogate final : public Surrogate {
 public:
  explicit NetworkSurrogate(const Observations& observations)
      : mean_(as_array(observations.losses).mean()),
        sd_(std::sqrt((as_array(observations.losses) - mean_).square().mean())),
        finished_(objective_model(), known_rows(observations)),
        searcher_(finished_) {}

  [[nodiscard]] std::vector<double> scores(MatrixView points) const override {
    return ask(searcher_, points, [&](const Distribution& target) {
      return std::log(std::max(target.expected_improvement(incumbent_), 1e-300));
    });
  }

  // Core has no gradient of the network, so clouds of points shrink about the best so far.
  void refine(std::span<const Dimension> free, Point& point, Random& random) const override {
    constexpr Index cloud_size = 32;
    Matrix cloud(cloud_size, std::ssize(point));
    for (const double reach : {0.12, 0.08, 0.05, 0.03, 0.015, 0.005}) {
      for (Index i = 0; i < cloud_size; ++i) {
        std::ranges::copy(point, cloud.row(i).begin());
        if (i == 0) continue;
        for (const Dimension& dimension : free) {
          double& x = cloud(i, dimension.first);
          x += reach * (dimension.high - dimension.low) * random.normal();
          x = std::clamp(x, dimension.low, dimension.high);
        }
      }
      const std::vector<double> found = scores(cloud);
      std::ranges::copy(cloud.row(std::ranges::max_element(found) - found.begin()), point.begin());
    }
  }

  /// Believes that each result will be a poor one for its point. The network allows for noise, so
  /// a result at the median would hardly make it look elsewhere.
  void await(MatrixView points) override {
    DataSet known{stacked(searcher_.known().inputs, points), searcher_.known().targets};
    std::ranges::copy(
        ask(searcher_, points, [](const Distribution& target) { return target.quantile(0.25); }),
        std::back_inserter(known.targets));
    searcher_ = Predictor(objective_model(), known);
  }

  void aim(MatrixView points) override {
    incumbent_ = std::ranges::max(
        ask(searcher_, points, [](const Distribution& target) { return target.quantile(0.5); }));
  }

  [[nodiscard]] std::vector<Forecast> forecasts(MatrixView points) const override {
    return ask(finished_, points, [&](const Distribution& target) {
      return Forecast{loss_of(target.quantile(0.5)), loss_of(target.quantile(1 - forecast_tail)),
                      loss_of(target.quantile(forecast_tail)), 1 - target.cdf(target_of(0))};
    });
  }

  [[nodiscard]] std::vector<double> centres(MatrixView points) const override {
    return ask(finished_, points,
               [&](const Distribution& target) { return loss_of(target.quantile(0.5)); });
  }

 private:
  [[nodiscard]] double target_of(double loss) const { return (mean_ - loss) / sd_; }
  [[nodiscard]] double loss_of(double target) const { return mean_ - sd_ * target; }

  [[nodiscard]] DataSet known_rows(const Observations& observations) const {
    DataSet known{observations.points, observations.losses};
    for (double& target : known.targets) target = target_of(target);
    return known;
  }

  /// In parts, since a distribution takes some kilobytes.
  template <class Question, class Answer = std::invoke_result_t<Question, const Distribution&>>
  static std::vector<Answer> ask(const Predictor& predictor, MatrixView points,
                                 const Question& question) {
    constexpr Index part_rows = 4096;
    std::vector<Answer> answers;
    answers.reserve(points.rows());
    for (Index first = 0; first < points.rows(); first += part_rows) {
      const Prediction part = predictor.predict(
          {points.row(first).data(), std::min(part_rows, points.rows() - first), points.cols()});
      for (const auto& target : part.distributions) answers.push_back(question(*target));
    }
    return answers;
  }

  double mean_;
  double sd_;
  Predictor finished_;
  Predictor searcher_;  ///< It has also read what is believed of the running trials.
  double incumbent_ = 0;
};

}  // namespace

void check_network_fits(const Space& space) {
  const Index most = objective_model().card().max_columns;
  if (space.coordinates() <= most) return;
  throw InputError(
      Diagnostic("too_many_columns",
                 fmt::format("the network takes up to {} inputs, and these count as {}: a category "
                             "of three or more levels counts once for each.",
                             most, space.coordinates()))
          .advise("Pass {}.", {{"engine", "gp"}}));
}

std::unique_ptr<Surrogate> fit_network(const Observations& observations) {
  return std::make_unique<NetworkSurrogate>(observations);
}

}  // namespace posterity::suggestion
