#include "kernels/panels.h"

#include <array>
#include <cmath>
#include <numeric>

#include "kernels/descent.h"
#include "kernels/every_target.h"
#include "kernels/similarities.h"
#include "kernels/splits.h"

namespace posterity {
namespace {

/// With other numbers in the padding, which no result may depend on.
Panel random_panel(Index rows, Index cols, Random& random, bool lower = false) {
  Panel panel(rows, cols);
  for (Index i = 0; i < Panel::whole_blocks(rows); ++i) {
    for (Index j = 0; j < panel.stride(); ++j) {
      panel[i][j] = lower && j > i ? 0 : static_cast<float>(random.uniform(-1, 1));
    }
  }
  return panel;
}

// Sums of up to 181 terms below one, in single precision.
constexpr double tolerance = 2e-5;

TEST(Panels, ProductsMatchPlainLoops) {
  on_every_target([](Random& random) {
    for (const Form form : {Form::plain, Form::transposed, Form::symmetric, Form::lower,
                            Form::lower_transposed, Form::both_lower}) {
      for (const Index size : {1, 17, 70, 181}) {
        const bool triangle = form >= Form::lower;
        const bool across = form == Form::plain || form == Form::lower;
        const Index other = triangle || form == Form::symmetric ? size : 6;
        const Panel a =
            random_panel(across ? other : size, across ? size : other, random, triangle);
        const bool square = form == Form::both_lower || form == Form::symmetric;
        const Panel b = random_panel(size, square ? size : 37, random, form == Form::both_lower);
        const Panel found = product(a, b, form);
        for (Index i = 0; i < other; ++i) {
          for (Index j = form == Form::symmetric ? i : 0; j < b.cols(); ++j) {
            double sum = 0;
            for (Index k = 0; k < size; ++k) sum += (across ? a[i][k] : a[k][i]) * b[k][j];
            ASSERT_NEAR(found[i][j], sum, tolerance) << static_cast<int>(form) << " " << size;
          }
        }
      }
    }
  });
}

TEST(Panels, TheInverseRootWhitensItsMatrix) {
  on_every_target([](Random& random) {
    for (const Index size : {1, 16, 33, 70}) {
      const Panel factor = random_panel(size, size, random);
      Panel matrix = product(factor, factor, Form::transposed);
      for (Index i = 0; i < size; ++i) matrix[i][i] += 1;
      Panel root = matrix;
      invert_root(root, 0.5F);
      const Panel identity = product(product(root, matrix), root.transposed());
      for (Index i = 0; i < size; ++i) {
        for (Index j = 0; j < size; ++j) {
          ASSERT_NEAR(identity[i][j], i == j ? 1 : 0, tolerance);
          ASSERT_TRUE(j <= i || root[i][j] == 0);
        }
      }
    }
  });
}

TEST(Panels, FunctionsOfDistanceMatchTheirFormulas) {
  on_every_target([](Random& random) {
    const Panel a = random_panel(3, 9, random);
    const Panel b = random_panel(3, 21, random);
    const Panel weights = random_panel(9, 21, random);
    const Panel squares = squared_distances(a, b);
    Panel covariances = squares;
    Panel gradients = squares;
    Panel shares = squares;
    to_covariances(covariances, {2, 0.5F});
    const Matern amplitudes = to_weighted_gradients(gradients, weights, {2, 0.5F});
    const std::vector<float> nearest = to_neighbour_weights(shares, 0.1F);
    Panel slopes = squares;
    Panel parts(2, 21);
    to_slopes(slopes, {2, 0.5F}, weights[0], parts[0], parts[1]);
    const auto covariance = [](double square) {
      return std::exp(-std::sqrt(square)) * (2.5 + 2 * std::sqrt(square) + 2 * square / 3);
    };
    double weighted = 0;
    for (Index j = 0; j < 21; ++j) {
      double total = 0;
      double smooth = 0;
      double rough = 0;
      float least = squares[0][j];
      for (Index i = 0; i < 9; ++i) {
        total += std::pow(squares[i][j] + 0.1, -4);
        least = std::min(least, squares[i][j]);
      }
      EXPECT_EQ(nearest[j], least);
      for (Index i = 0; i < 9; ++i) {
        double square = 0;
        for (Index k = 0; k < 3; ++k) square += std::pow(a[k][i] - b[k][j], 2);
        const double gradient = (covariance(square + 1e-6) - covariance(square - 1e-6)) / 2e-6;
        ASSERT_NEAR(squares[i][j], square, tolerance);
        ASSERT_NEAR(covariances[i][j], covariance(square), tolerance);
        ASSERT_NEAR(gradients[i][j], weights[i][j] * gradient, tolerance);
        ASSERT_NEAR(shares[i][j], std::pow(square + 0.1, -4) / total, tolerance);
        ASSERT_NEAR(slopes[i][j], gradient, tolerance);
        weighted += weights[i][j] * covariance(square);
        rough += weights[0][i] * 0.5 * std::exp(-std::sqrt(square));
        smooth += weights[0][i] * (covariance(square) - 0.5 * std::exp(-std::sqrt(square)));
      }
      EXPECT_NEAR(parts[0][j], smooth, tolerance);
      EXPECT_NEAR(parts[1][j], rough, tolerance);
    }
    EXPECT_NEAR(2 * amplitudes.smooth + 0.5 * amplitudes.rough, weighted, 10 * tolerance);
  });
}

TEST(Descent, EntriesFollowTheirFormulas) {
  on_every_target([](Random& random) {
    const auto ramp = [](double z) { return z * (1 + z / std::sqrt(1 + z * z)) / 2; };
    const Panel given = random_panel(3, 21, random);
    const Panel other = random_panel(3, 21, random);
    Panel values = given;
    const Panel slopes = soft_rectify(values);
    Panel mixed = given;
    mix_in(other, 0.25F, -2, mixed);
    Panel multiplied = given;
    multiply_by(other, multiplied);
    for (Index i = 0; i < 21; ++i) {
      const double z = given[2][i];
      EXPECT_NEAR(values[2][i], ramp(z), 1e-6);
      EXPECT_NEAR(slopes[2][i], (ramp(z + 1e-5) - ramp(z - 1e-5)) / 2e-5, 1e-6);
      EXPECT_NEAR(mixed[2][i], 0.25 * other[2][i] - 2 * z, 1e-6);
      EXPECT_NEAR(multiplied[2][i], other[2][i] * z, 1e-6);
    }
  });
}

TEST(Descent, ChancesAreTheSoftmaxOrForOneLineTheLogistic) {
  on_every_target([](Random& random) {
    for (const Index classes : {1, 5}) {
      Panel logits = random_panel(classes, 21, random);
      logits[0][0] = 200;
      logits[0][1] = -200;
      Panel chances = logits;
      to_chances(chances);
      for (Index i = 0; i < 21; ++i) {
        const auto odds = [&](Index c) { return std::exp(static_cast<double>(logits[c][i])); };
        double total = classes == 1 ? 1 : 0;
        for (Index c = 0; c < classes; ++c) total += odds(c);
        for (Index c = 0; c < classes; ++c) ASSERT_NEAR(chances[c][i], odds(c) / total, 1e-6);
      }
    }
  });
}

// With a steady gradient the corrected moments are g and g^2, so each step is the rate itself.
TEST(Descent, AdamMovesByItsRateAgainstASteadyGradient) {
  on_every_target([](Random& /*random*/) {
    Panel gradient(1, 2);
    gradient[0][0] = 5;
    gradient[0][1] = -0.01F;
    Panel weights(1, 2);
    Panel means = weights;
    Panel squares = weights;
    for (Index step = 1; step <= 3; ++step)
      adam_update(gradient, {0.1F, 0, step}, means, squares, weights);
    EXPECT_NEAR(weights[0][0], -0.3, 1e-4);
    EXPECT_NEAR(weights[0][1], 0.3, 1e-4);
  });
}

TEST(Splits, TheBestLeavesTheLeastSquaredError) {
  on_every_target([](Random& random) {
    for (int trial = 0; trial < 12; ++trial) {
      const int classes = std::array{0, 2, 5}[trial % 3];
      const Index columns = std::array{7, 21, 64, 101}[trial / 3];
      constexpr Index rows = 40;
      const Panel cells = random_panel(columns, rows, random).transposed();
      std::vector<float> targets(rows);
      for (float& y : targets) {
        y = static_cast<float>(classes == 0 ? random.normal() : random.below(classes));
      }
      std::vector<std::uint16_t> some(30);
      std::iota(some.begin(), some.end(), 5);
      const std::vector positions(cells.stride(), 0.4F);
      const std::vector favours(cells.stride(), 1.0F);
      const Split split =
          best_split({&cells, some, targets.data(), classes, positions.data(), favours.data()});

      // A side's squared error is the sum of its pairs' squared gaps over twice its size.
      const auto error = [&](Index column, float cut) {
        double sum = 0;
        for (const Index a : some) {
          double gaps = 0;
          double size = 0;
          for (const Index b : some) {
            if ((cells[a][column] > cut) != (cells[b][column] > cut)) continue;
            const double gap = targets[a] - targets[b];
            gaps += classes == 0 || gap == 0 ? gap * gap : 1;
            ++size;
          }
          sum += gaps / size;
        }
        return sum;
      };
      double least = 1e9;
      for (Index j = 0; j < columns; ++j) {
        float low = 1;
        float high = -1;
        for (const Index i : some)
          low = std::min(low, cells[i][j]), high = std::max(high, cells[i][j]);
        least = std::min(least, error(j, low + 0.4F * (high - low)));
      }
      EXPECT_NEAR(error(split.column, split.threshold), least, 1e-6);
    }
  });
}

}  // namespace
}  // namespace posterity
