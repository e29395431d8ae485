// Draws of many rows together.
#include <fmt/format.h>

#include <Eigen/Eigenvalues>
#include <algorithm>

#include "base/context.h"
#include "base/eigen.h"
#include "base/text.h"
#include "posterity/answers.h"
#include "predict/normal.h"
#include "predict/posterior.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index max_joint_values = 200'000'000;
/// What rows share is drawn at this many of them, and carried from there to the others.
constexpr Index max_anchors = 512;
constexpr Index joint_part_rows = 256;

/// The value that a uniform level stands for in a row's answer.
double value_at(const Prediction& answers, Index row, double level) {
  if (!answers.distributions.empty())
    return answers.distributions[row]->quantile(std::clamp(level, 1e-15, 1 - 1e-15));
  Index label = 0;
  while (label + 1 < answers.probabilities.cols() &&
         (level -= answers.probabilities(row, label)) > 0)
    ++label;
  return static_cast<double>(label);
}

Eigen::MatrixXd as_eigen(const Matrix& matrix) {
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<const RowMajor>(matrix.data(), matrix.rows(), matrix.cols());
}

// A Gaussian copula. With the anchors' correlations U diag(d) U', a row whose correlations with
// them are c loads diag(d)^-1/2 U' c on independent normals. What that leaves of its variance is
// its own.
Matrix draw_by_copula(const Predictor& predictor, MatrixView queries, MatrixView anchors,
                      const Matrix& correlations, Index count, const Random& random) {
  constexpr double least_eigenvalue = 1e-3;  // Smaller ones are rounding, in single precision.
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solved(as_eigen(correlations));
  const Index factors = (solved.eigenvalues().array() > least_eigenvalue).count();
  const Eigen::MatrixXd whitener =
      solved.eigenvectors().rightCols(factors) *
      solved.eigenvalues().tail(factors).cwiseSqrt().cwiseInverse().asDiagonal();
  Eigen::MatrixXd shared(factors, count);
  Random stream = random.split(0);
  for (double& x : shared.reshaped()) x = stream.normal();
  Matrix draws(count, queries.rows());
  const Posterior& posterior = *PredictorState::of(predictor).posterior;
  parallel_for((queries.rows() + joint_part_rows - 1) / joint_part_rows, [&](Index part) {
    const Index first = part * joint_part_rows;
    const MatrixView rows(queries.row(first).data(),
                          std::min(joint_part_rows, queries.rows() - first), queries.cols());
    const Prediction answers = predictor.predict(rows);
    const Eigen::MatrixXd loadings =
        as_eigen(posterior.correlations(rows, anchors).value()) * whitener;
    for (Index i = 0; i < rows.rows(); ++i) {
      Context::poll();
      const double explained = loadings.row(i).squaredNorm();
      const Eigen::RowVectorXd scores =
          loadings.row(i) * shared / std::sqrt(std::max(explained, 1.0));
      const double own = std::sqrt(std::max(1 - explained, 0.0));
      Random noise = random.split(1).split(first + i);
      for (Index d = 0; d < count; ++d) {
        draws(d, first + i) = value_at(answers, i, normal_tail(-scores[d] - own * noise.normal()));
      }
    }
  });
  return draws;
}

// The chain rule: each value is drawn given the known rows and the values before it.
Matrix draw_in_turn(const Predictor& predictor, MatrixView queries, Index count,
                    const Random& random) {
  const DataSet& known = predictor.known();
  const Index given = known.inputs.rows();
  Matrix inputs(given + queries.rows(), queries.cols());
  std::copy_n(queries.data(), queries.rows() * queries.cols(),
              std::copy_n(known.inputs.data(), given * queries.cols(), inputs.data()));
  Matrix draws(count, queries.rows());
  parallel_for(count, [&](Index d) {
    Random stream = random.split(d);
    DataSet seen = known;
    for (Index i = 0; i < queries.rows(); ++i) {
      seen.inputs = Matrix({inputs.data(), given + i, inputs.cols()});
      const Predictor reader =
          i == 0 ? predictor : Predictor(predictor.model(), seen, predictor.options());
      draws(d, i) =
          value_at(reader.predict({queries.row(i).data(), 1, queries.cols()}), 0, stream.uniform());
      seen.targets.push_back(draws(d, i));
    }
  });
  return draws;
}

}  // namespace

Matrix sample_jointly(const Predictor& predictor, MatrixView queries, Index count, Random random,
                      const RunOptions& options) {
  const Context context(options.threads, options.poll);
  const Index most = max_joint_values / std::max<Index>(queries.rows(), 1);
  if (count < 1 || count > most) {
    throw InputError(fmt::format("The joint draws of {} must number 1 to {}, found {}.",
                                 counted(queries.rows(), "row"), with_commas(most), count));
  }
  const PredictEngine engine = predictor.options().engine;
  if (engine != PredictEngine::pfn && engine != PredictEngine::exact) {
    throw InputError(
        "Joint draws come from the network or the exact engine. The others would be run again for "
        "every value.");
  }
  if (!predictor.known().groups.empty()) {
    throw InputError(
        "Joint draws cannot be had from a fit with groups: they would take the rows of one new "
        "subject for independent, and make the interval of a total too narrow.");
  }
  std::vector<Index> spread(std::min(queries.rows(), max_anchors));
  for (Index k = 0; k < std::ssize(spread); ++k)
    spread[k] = (k + 1) * queries.rows() / std::ssize(spread) - 1;
  const Matrix anchors = take_rows(queries, spread);
  static_cast<void>(predictor.predict(anchors));  // Refuses rows that the model cannot take.
  if (queries.rows() == 0) return {count, 0};
  const std::optional<Matrix> correlations =
      PredictorState::of(predictor).posterior->correlations(anchors, anchors);
  return correlations ? draw_by_copula(predictor, queries, anchors, *correlations, count, random)
                      : draw_in_turn(predictor, queries, count, random);
}

}  // namespace posterity
