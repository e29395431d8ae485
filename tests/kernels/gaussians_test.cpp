#include "kernels/gaussians.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernels/every_target.h"

namespace posterity {
namespace {

// Sums of up to 256 terms of size 100 or less, each good to a few parts in 1e16.
constexpr double tolerance = 1e-10;

std::vector<double> normals(Index size, Random& random) {
  std::vector<double> values(size);
  for (double& value : values) value = random.normal();
  return values;
}

// Runs `check(block, random)` on every SIMD target, with sizes on both sides of the padding.
void for_each_case(auto check) {
  on_every_target([&](Random& random) {
    for (const Index rows : {1, 7, 16, 17, 256}) {
      for (const Index columns : {0, 1, 2, 5, 9}) {
        ColumnBlock block{.rows = rows, .columns = columns};
        const std::vector<double> cells = normals(block.stride() * columns, random);
        block.cells = cells.data();
        check(block, random);
      }
    }
  });
}

TEST(GaussianKernels, ScoresEqualThePlainLoop) {
  for_each_case([](const ColumnBlock& block, Random& random) {
    const std::vector<double> factors = normals(block.columns * block.columns, random);
    const MatrixView whitener(factors.data(), block.columns, block.columns);
    const std::vector<double> mean = normals(block.columns, random);
    std::vector<double> scratch(block.columns);
    std::vector<double> scores(block.stride());
    gaussian_scores(block, whitener, mean.data(), 1.5, scratch.data(), scores.data());
    for (Index i = 0; i < block.rows; ++i) {
      double expected = 1.5;
      for (Index a = 0; a < block.columns; ++a) {
        double white = 0;
        for (Index b = 0; b <= a; ++b) {
          white += whitener(a, b) * (block.cells[b * block.stride() + i] - mean[b]);
        }
        expected -= white * white / 2;
      }
      EXPECT_NEAR(scores[i], expected, tolerance);
    }
  });
}

TEST(GaussianKernels, ProbabilitiesEqualThePlainLoop) {
  for_each_case([](const ColumnBlock& block, Random& random) {
    const Index count = block.columns + 1;
    const Index stride = block.stride();
    std::vector<double> scores = normals(count * stride, random);
    if (count > 1) scores[0] = -1e9;
    std::vector<double> shares = scores;
    const SoftmaxTotals totals = scores_to_probabilities(block, count, shares.data());
    SoftmaxTotals expected;
    for (Index i = 0; i < stride; ++i) {
      double total = 0;
      for (Index c = 0; c < count; ++c) total += std::exp(scores[c * stride + i]);
      if (i < block.rows) expected.log_evidence += std::log(total);
      for (Index c = 0; c < count; ++c) {
        const double share = i < block.rows ? std::exp(scores[c * stride + i]) / total : 0;
        EXPECT_NEAR(shares[c * stride + i], share, 1e-14);
        if (share > 0) expected.entropy -= share * std::log(share);
      }
    }
    EXPECT_NEAR(totals.log_evidence, expected.log_evidence, tolerance);
    EXPECT_NEAR(totals.entropy, expected.entropy, tolerance);
  });
}

TEST(GaussianKernels, ProductsEqualThePlainLoop) {
  for_each_case([](const ColumnBlock& block, Random& random) {
    std::vector<double> weights = normals(block.rows, random);
    weights.resize(block.stride());
    const std::vector<double> centre = normals(block.columns, random);
    std::vector<double> scratch((block.columns + 1) * block.stride());
    Matrix sums(block.columns + 1, block.columns + 1, 3);
    add_weighted_products(block, weights.data(), centre.data(), scratch.data(), sums);
    const auto y = [&](Index i, Index a) {
      return a == 0 ? 1 : block.cells[(a - 1) * block.stride() + i] - centre[a - 1];
    };
    for (Index a = 0; a <= block.columns; ++a) {
      for (Index b = 0; b <= a; ++b) {
        double expected = 3;
        for (Index i = 0; i < block.rows; ++i) expected += weights[i] * y(i, a) * y(i, b);
        EXPECT_NEAR(sums(a, b), expected, tolerance);
      }
    }
  });
}

}  // namespace
}  // namespace posterity
