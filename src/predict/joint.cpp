// Draws of many rows together.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "base/context.h"
#include "base/eigen.h"
#include "base/text.h"
#include "mixture/factors.h"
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

/// The correlation that the function's doubt alone gives two rows of one subject, on average.
double correlation_in_subjects(const Posterior& posterior, MatrixView queries, MatrixView anchors,
                               const Eigen::MatrixXd& whitener, std::span<const Index> groups) {
  std::unordered_map<Index, Index> latest;
  std::vector<std::array<Index, 2>> pairs;
  for (Index i = 0; i < std::ssize(groups); ++i) {
    const auto [place, is_first] = latest.try_emplace(groups[i], i);
    if (!is_first) pairs.push_back({std::exchange(place->second, i), i});
  }
  if (pairs.empty()) return 0;
  const Index count = std::min(std::ssize(pairs), max_anchors);
  const auto loadings = [&](int side) -> Eigen::MatrixXd {
    std::vector<Index> rows(count);
    for (Index k = 0; k < count; ++k) rows[k] = pairs[k * std::ssize(pairs) / count][side];
    return as_eigen(posterior.correlations(take_rows(queries, rows), anchors).value()) * whitener;
  };
  return loadings(0).cwiseProduct(loadings(1)).sum() / static_cast<double>(count);
}

/// Mixes a normal score that other rows have too into a row's own, so that two such rows go
/// together by `share`. Classes have no order, so a row takes the other score whole or not at all.
double mixed_with(double score, double other, double share, bool for_classes, Random& random) {
  if (share == 0) return score;
  if (for_classes) return random.chance(std::sqrt(share)) ? other : score;
  return std::sqrt(share) * other + std::sqrt(1 - share) * score;
}

// A Gaussian copula. With the anchors' correlations U diag(d) U', a row whose correlations with
// them are c loads diag(d)^-1/2 U' c on independent normals. What that leaves of its variance is
// its own. With groups, the subject's score and then one common to all rows take their shares.
Matrix draw_by_copula(const Predictor& predictor, MatrixView queries, MatrixView anchors,
                      const Matrix& correlations, Index count, std::span<const Index> groups,
                      const Random& random) {
  constexpr double least_eigenvalue = 1e-3;  // Smaller ones are rounding, in single precision.
  const EigenPairs solved = eigen_pairs(as_eigen(correlations));
  const Index factors = (solved.values.array() > least_eigenvalue).count();
  const Eigen::MatrixXd whitener =
      solved.vectors.rightCols(factors) *
      solved.values.tail(factors).cwiseSqrt().cwiseInverse().asDiagonal();
  Eigen::MatrixXd shared(factors, count);
  Eigen::RowVectorXd common(count);
  Random stream = random.split(0);
  for (double& x : shared.reshaped()) x = stream.normal();
  const Posterior& posterior = *PredictorState::of(predictor).posterior;
  const SubjectEffects effects = posterior.subjects();
  for (double& x : common) x = stream.normal();
  const bool for_classes = predictor.known().num_classes > 0;
  const double given =
      for_classes
          ? 0
          : std::clamp(correlation_in_subjects(posterior, queries, anchors, whitener, groups), 0.0,
                       0.999);
  const double within = std::max(effects.within - given, 0.0) / (1 - given);
  Matrix draws(count, queries.rows());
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
      Random subject = random.split(2).split(groups.empty() ? 0 : groups[first + i]);
      for (Index d = 0; d < count; ++d) {
        double score = scores[d] + own * noise.normal();
        if (!groups.empty()) {
          score = mixed_with(score, subject.normal(), within, for_classes, noise);
          score = mixed_with(score, common[d], effects.common, for_classes, subject);
        }
        draws(d, first + i) = value_at(answers, i, normal_tail(-score));
      }
    }
  });
  return draws;
}

bool has_repeats(std::span<const Index> groups) {
  return std::unordered_set<Index>(groups.begin(), groups.end()).size() < groups.size();
}

void check_subjects(std::span<const Index> known, std::span<const Index> groups, Index rows) {
  if (known.empty() && groups.empty()) return;
  if (known.empty())
    throw InputError("The new rows have groups, and the fit was made without any.");
  if (std::ssize(groups) != rows) {
    throw InputError({"no_subjects",
                      fmt::format("Joint draws from a fit with groups need the subject of each new "
                                  "row, found {} for {}.\nGive the new rows their groups too.",
                                  counted(std::ssize(groups), "subject"), counted(rows, "row"))});
  }
  if (has_repeats(groups) && !has_repeats(known)) {
    throw InputError(Diagnostic(
        "no_repeats",
        "No known subject has two rows, so nothing shows how a subject's rows go together."));
  }
}

// The chain rule: each value is drawn given the known rows and the values before it.
Matrix draw_in_turn(const Predictor& predictor, MatrixView queries, Index count,
                    const Random& random) {
  const DataSet& known = predictor.known();
  const Index given = known.inputs.rows();
  const Matrix inputs = stacked(known.inputs, queries);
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
                      const RunOptions& options, std::span<const Index> groups) {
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
  check_subjects(predictor.known().groups, groups, queries.rows());
  std::vector<Index> spread(std::min(queries.rows(), max_anchors));
  for (Index k = 0; k < std::ssize(spread); ++k)
    spread[k] = (k + 1) * queries.rows() / std::ssize(spread) - 1;
  const Matrix anchors = take_rows(queries, spread);
  static_cast<void>(predictor.predict(anchors));  // Refuses rows that the model cannot take.
  if (queries.rows() == 0) return {count, 0};
  const std::optional<Matrix> correlations =
      PredictorState::of(predictor).posterior->correlations(anchors, anchors);
  return correlations
             ? draw_by_copula(predictor, queries, anchors, *correlations, count, groups, random)
             : draw_in_turn(predictor, queries, count, random);
}

}  // namespace posterity
