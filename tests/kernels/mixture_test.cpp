#include "kernels/mixture.h"

#include <Eigen/LU>
#include <cmath>

#include "base/packed.h"
#include "kernels/every_target.h"

namespace posterity {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// The kernels' exp and ln are good to 1e-9, and scores multiply a logarithm by up to 20.
constexpr double tolerance = 1e-7;
constexpr double rough_tolerance = 2e-5;  // For those in single precision.

MatrixXd normals(Index rows, Index cols, Random& random) {
  return MatrixXd::NullaryExpr(rows, cols, [&] { return random.normal(); });
}

MatrixXd positive_definite(int dims, Random& random) {
  const MatrixXd root = normals(dims, dims + 2, random);
  return root.lazyProduct(root.transpose());
}

/// A Student-t in both layouts.
struct Density {
  VectorXd mean;
  MatrixXd scale;
  double dof = 0;
  double weight = 0;
  std::vector<double> packed_scale = {};
  std::vector<double> root = {};

  StudentView view() {
    const auto dims = static_cast<int>(mean.size());
    packed_scale.resize(packed_size(dims));
    root.resize(packed_size(dims));
    for (int i = 0; i < dims; ++i) {
      for (int j = 0; j <= i; ++j) packed_scale[packed(i, j)] = scale(i, j);
    }
    const double log_det = cholesky(packed_scale.data(), dims, root.data());
    return {mean.data(), packed_scale.data(), root.data(), log_det, dof, weight};
  }
};

enum class Noise : std::uint8_t { none, missing, full };

/// Rows in the kernels' layout, and plainly: the dimensions each one has, and its noise on those.
struct Case {
  Rows rows;
  MatrixXd points;
  std::vector<MatrixXd> picks;
  std::vector<MatrixXd> noises;
};

Case draw_case(int dims, Noise noise, Random& random) {
  Case drawn{{.dims = dims,
              .count = 45,
              .exact = noise == Noise::none ? 48 : 24,
              .diagonal_noise = noise != Noise::full},
             normals(dims, 45, random)};
  Rows& rows = drawn.rows;
  rows.values.resize(dims * rows.stride());
  rows.noise.resize((rows.diagonal_noise ? dims : packed_size(dims)) * rows.noisy());
  rows.seen.assign(rows.noisy(), dims);
  for (Index i = 0; i < rows.count; ++i) {
    const bool noisy = i >= rows.exact;
    MatrixXd pick = MatrixXd::Zero(dims, dims);
    Index seen = 0;
    for (int j = 0; j < dims; ++j) {
      rows.values[j * rows.stride() + i] = drawn.points(j, i);
      if (noisy && noise == Noise::missing && j != i % dims && random.chance(0.6)) {
        rows.noise[j * rows.noisy() + i - rows.exact] = missing_variance;
        --rows.seen[i - rows.exact];
      } else {
        pick(seen++, j) = 1;
      }
    }
    MatrixXd covariance = MatrixXd::Zero(seen, seen);
    if (noisy && noise == Noise::full) {
      covariance = positive_definite(dims, random);
      for (int a = 0; a < dims; ++a) {
        for (int b = 0; b <= a; ++b)
          rows.noise[packed(a, b) * rows.noisy() + i - rows.exact] = covariance(a, b);
      }
    }
    drawn.picks.emplace_back(pick.topRows(seen));
    drawn.noises.push_back(covariance);
  }
  return drawn;
}

MatrixXd times(const MatrixXd& a, const MatrixXd& b) { return a.lazyProduct(b); }

/// What the density says of one row's observed dimensions.
struct Marginal {
  MatrixXd precision;
  MatrixXd gap;
  double distance = 0;
  double log_det = 0;  ///< With the kernels' constant for each missing cell.
  double score = 0;    ///< Without the term that depends on the degrees of freedom alone.
};

Marginal marginal(const Case& drawn, Index i, const Density& density) {
  const MatrixXd& pick = drawn.picks[i];
  const MatrixXd scale = times(times(pick, density.scale), pick.transpose()) + drawn.noises[i];
  Marginal result{scale.inverse(), times(pick, drawn.points.col(i) - density.mean)};
  result.distance = times(result.gap.transpose(), times(result.precision, result.gap))(0, 0);
  result.log_det =
      std::log(scale.determinant()) + (pick.cols() - pick.rows()) * std::log(missing_variance);
  result.score = std::log(density.weight) - result.log_det / 2 -
                 (density.dof + pick.rows()) / 2 * std::log1p(result.distance / density.dof);
  return result;
}

double tail_term(double dof, Index seen) {
  return std::lgamma((dof + seen) / 2) - std::lgamma(dof / 2) - seen / 2.0 * std::log(dof / 2);
}

void for_each_case(auto check) {
  on_every_target([&](Random& random) {
    for (const Noise noise : {Noise::none, Noise::missing, Noise::full}) {
      for (const int dims : {1, 2, 3, 4, 5, 6, 7, 19}) {
        const Case drawn = draw_case(dims, noise, random);
        const double dof = noise == Noise::full ? 40 : 7.5;
        Density density{normals(dims, 1, random), positive_definite(dims, random), dof, 12};
        check(drawn, density, random);
      }
    }
  });
}

TEST(MixtureKernels, ScoresEqualTheMarginalStudentDensity) {
  for_each_case([](const Case& drawn, Density& density, Random&) {
    std::vector<double> distances(drawn.rows.stride());
    std::vector<double> scores(drawn.rows.stride());
    score_rows(drawn.rows, density.view(), distances.data(), scores.data());
    for (Index i = 0; i < drawn.rows.count; ++i) {
      const Marginal expected = marginal(drawn, i, density);
      ASSERT_NEAR(distances[i], expected.distance, tolerance);
      ASSERT_NEAR(scores[i], expected.score + tail_term(density.dof, drawn.picks[i].rows()),
                  tolerance);
    }
    std::vector<double> alone(drawn.rows.stride());
    score_rows(drawn.rows, density.view(), alone.data(), nullptr);
    ASSERT_EQ(alone, distances);
  });
}

TEST(MixtureKernels, SumsEqualTheConditionalGaussianMoments) {
  for_each_case([](const Case& drawn, Density& density, Random& random) {
    const int dims = drawn.rows.dims;
    const StudentView view = density.view();
    std::vector<double> weights(drawn.rows.stride());
    MatrixXd first = MatrixXd::Zero(dims, 1);
    MatrixXd second = MatrixXd::Zero(dims, dims);
    RowSums expected;
    for (Index i = 0; i < drawn.rows.count; ++i) {
      const double r = weights[i] = i / 4 == 2 ? 0 : random.uniform();
      const Marginal row = marginal(drawn, i, density);
      const MatrixXd cross = times(density.scale, drawn.picks[i].transpose());
      const MatrixXd gain = times(cross, row.precision);
      const MatrixXd offset = times(gain, row.gap);
      first += r * offset;
      second +=
          r * (times(offset, offset.transpose()) + density.scale - times(gain, cross.transpose()));
      expected.weight += r;
      expected.seen += r * drawn.picks[i].rows();
      expected.entropy += r * (view.log_det - row.log_det) / 2;
    }
    std::vector<double> found_first(dims);
    std::vector<double> found_second(packed_size(dims));
    const RowSums sums =
        sum_rows(drawn.rows, view, weights.data(), found_first.data(), found_second.data());
    ASSERT_NEAR(sums.weight, expected.weight, tolerance);
    ASSERT_NEAR(sums.seen, expected.seen, tolerance);
    ASSERT_NEAR(sums.entropy, expected.entropy, tolerance);
    for (int i = 0; i < dims; ++i) {
      ASSERT_NEAR(found_first[i], first(i, 0), tolerance);
      for (int j = 0; j <= i; ++j) ASSERT_NEAR(found_second[packed(i, j)], second(i, j), tolerance);
    }
  });
}

// The normal-inverse-Wishart posterior for a prior with mean 0, count 0.1, scatter I and 3 degrees
// of freedom, in 3 dimensions.
Density predictive(const MatrixXd& points, const std::vector<double>& weights) {
  double size = 0;
  VectorXd sum = VectorXd::Zero(3);
  MatrixXd scatter = MatrixXd::Identity(3, 3);
  for (Index i = 0; i < points.cols(); ++i) {
    size += weights[i];
    sum += weights[i] * points.col(i);
    scatter += weights[i] * times(points.col(i), points.col(i).transpose());
  }
  const double count = 0.1 + size;
  scatter -= times(sum, sum.transpose()) / count;
  return {sum / count, scatter * (count + 1) / (count * (size + 1)), size + 1, size + 0.2};
}

TEST(MixtureKernels, LeavingARowOutEqualsRefittingWithoutIt) {
  on_every_target([](Random& random) {
    const Case drawn = draw_case(3, Noise::none, random);
    const Index stride = drawn.rows.stride();
    std::vector<double> weights(stride);
    for (Index i = 0; i < drawn.rows.count; ++i) weights[i] = random.uniform(0.01, 1);
    Density whole = predictive(drawn.points, weights);
    StudentView view = whole.view();
    view.posterior_dof = whole.dof;
    view.mean_count = whole.dof - 0.9;
    // The rival owns no row, so the odds of the two show the score.
    std::vector<double> own = weights;
    std::vector<double> rival(stride);
    std::vector<float> distances(2 * stride);
    const std::vector<double> totals(stride, 1);
    compete_for_rows(drawn.rows,
                     std::vector<Contender>{{view, own.data(), distances.data()},
                                            {view, rival.data(), &distances[stride]}},
                     {.end = stride, .totals = totals.data(), .leave_out = true});
    for (Index i = 0; i < drawn.rows.count; ++i) {
      std::vector<double> others = weights;
      others[i] = 0;
      const Marginal expected = marginal(drawn, i, predictive(drawn.points, others));
      ASSERT_NEAR(distances[i], expected.distance, rough_tolerance);
      ASSERT_NEAR(std::log(own[i] / rival[i]), expected.score - marginal(drawn, i, whole).score,
                  rough_tolerance);
    }
  });
}

/// The softmax of `scores`, without the terms that are over `cutoff` behind.
Eigen::ArrayXd plain_shares(const Eigen::ArrayXd& scores, double cutoff = HUGE_VAL) {
  const Eigen::ArrayXd behind = scores - scores.maxCoeff();
  const Eigen::ArrayXd terms = (behind < -cutoff).select(0, behind.exp());
  return terms / terms.sum();
}

TEST(MixtureKernels, AContestEqualsTheSoftmaxOfTheMarginalDensitiesOnItsOwnRows) {
  for_each_case([](const Case& drawn, Density& density, Random& random) {
    const Index stride = drawn.rows.stride();
    constexpr Index first = row_block;
    std::array densities{density, density, density};
    densities[1].mean *= 0.9;
    densities[2].dof = 1e4;
    Matrix weights(3, stride, -1);
    std::vector<float> distances(3 * stride);
    std::vector<Contender> contenders(3);
    for (int s = 0; s < 3; ++s) {
      contenders[s] = {densities[s].view(), &weights(s, 0), &distances[s * stride]};
    }
    const VectorXd totals = normals(stride, 1, random).cwiseAbs();
    const Eigen::MatrixXf offsets = normals(stride - first, 3, random).cast<float>();
    compete_for_rows(drawn.rows, contenders,
                     {first, stride, totals.data(), offsets.data(), false, 0.8, 5});
    ASSERT_EQ(weights(2, first - 1), -1);
    for (Index i = first; i < drawn.rows.count; ++i) {
      Eigen::ArrayXd scores(3);
      for (int s = 0; s < 3; ++s) {
        const Marginal row = marginal(drawn, i, densities[s]);
        ASSERT_NEAR(distances[s * stride + i], row.distance, 1e-6 * row.distance);
        scores[s] =
            row.score + tail_term(densities[s].dof, drawn.picks[i].rows()) + offsets(i - first, s);
      }
      const Eigen::ArrayXd expected = totals[i] * plain_shares(0.8 * scores, 5);
      // Each missing cell takes 35 from the scores, and so some of their digits.
      const double digits_lost = std::max(1.0, scores.abs().minCoeff() / 50);
      for (int s = 0; s < 3; ++s)
        ASSERT_NEAR(weights(s, i), expected[s], rough_tolerance * digits_lost);
    }
  });
}

TEST(MixtureKernels, WithoutDimensionsTheWeightsDecideAContest) {
  on_every_target([](Random&) {
    const Rows rows{.count = 16, .exact = 16};
    const std::vector<double> totals(16, 1);
    Matrix weights(2, 16);
    std::vector<float> distances(16);
    compete_for_rows(
        rows,
        std::vector<Contender>{{{.dof = 5, .weight = 3}, &weights(0, 0), distances.data()},
                               {{.dof = 9, .weight = 1}, &weights(1, 0), distances.data()}},
        {.first = 8, .end = 16, .totals = totals.data()});
    ASSERT_NEAR(weights(0, 15), 0.75, rough_tolerance);
  });
}

TEST(MixtureKernels, SharesAndTheirEntropyEqualThePlainLoops) {
  on_every_target([](Random& random) {
    const MatrixXd scores = 3 * normals(16, 3, random);
    Matrix shares(MatrixView(scores.data(), 3, 16));
    share_rows(shares, 0.8);
    double entropy = 0;
    for (Index i = 0; i < 16; ++i) {
      const Eigen::ArrayXd expected = plain_shares(0.8 * scores.row(i).transpose().array());
      for (Index s = 0; s < 3; ++s) ASSERT_NEAR(shares(s, i), expected[s], tolerance);
      shares(0, i) += 1e-3;  // Smaller shares may be passed over.
      shares(1, i) += 1e-3;
      for (const Index s : {0, 1}) {
        entropy -= shares(s, i) * std::log(shares(s, i) / (shares(0, i) + shares(1, i)));
      }
    }
    ASSERT_NEAR(split_entropy(&shares(0, 0), &shares(1, 0), 16), entropy, rough_tolerance);
  });
}

}  // namespace
}  // namespace posterity
