#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "predict/learners/base_learners.h"
#include "predict/priors/table_prior.h"
#include "tabular/tables.h"

namespace posterity {
namespace {

/// A constant term, and normal ones.
Panel random_terms(Index count, Index rows, Random& random) {
  Panel terms(count, rows);
  std::fill_n(terms[0], rows, 1.0F);
  for (Index t = 1; t < count; ++t) {
    for (Index i = 0; i < rows; ++i) terms[t][i] = static_cast<float>(random.normal());
  }
  return terms;
}

std::vector<int> all_but(int row, int rows) {
  std::vector<int> others;
  for (int i = 0; i < rows; ++i) {
    if (i != row) others.push_back(i);
  }
  return others;
}

TEST(Fits, LeftOutEstimatesEqualThoseOfRefittingWithoutTheRow) {
  Random random(1);
  constexpr int rows = 40;
  const Panel terms = random_terms(4, rows, random);
  Panel targets(1, rows);
  for (Index i = 0; i < rows; ++i) {
    targets[0][i] = std::sin(2 * terms[1][i]) + 0.3F * static_cast<float>(random.normal());
  }
  const std::vector groups{0, 1, 1, 1};
  const Estimates linear = LinearFit(terms, groups, 4).fit(targets);
  const KernelFit tuned(terms, targets, {0, 1, 2}, std::vector(4, 0.3F), 0.5F, random);
  const KernelEstimates kernel = KernelFit(tuned).fit(terms, targets);

  for (const int row : {0, 17, 39}) {
    const std::vector<int> others = all_but(row, rows);
    const Panel own = terms.pick_columns(std::array{row});
    LinearFit line(terms.pick_columns(others), groups, 4);
    line.fit(targets.pick_columns(others));
    KernelFit process = tuned;
    process.fit(terms.pick_columns(others), targets.pick_columns(others));
    // Single precision, at condition numbers in the thousands.
    EXPECT_NEAR(line.predict(own).means[0][0], linear.means[0][row], 1e-4);
    EXPECT_NEAR(line.predict(own).variance[0], linear.variance[row], 1e-4);
    EXPECT_NEAR(process.predict(own).process.means[0][0], kernel.process.means[0][row], 1e-3);
    EXPECT_NEAR(process.predict(own).process.variance[0], kernel.process.variance[row], 1e-2);
  }
}

TEST(Fits, AWeightOfTwoCountsAsTheRowGivenTwice) {
  Random random(4);
  const Panel terms = random_terms(3, 20, random);
  const Panel targets = random_terms(2, 20, random).slice(1, 2);
  std::vector<float> weights(20, 1);
  weights[0] = weights[1] = 2;
  std::vector<int> twice = all_but(20, 20);
  twice.insert(twice.end(), {0, 1});
  const Estimates weighted = LinearFit(terms, {0, 1, 1}, 3, weights).fit(targets);
  const Estimates repeated =
      LinearFit(terms.pick_columns(twice), {0, 1, 1}, 3).fit(targets.pick_columns(twice));
  for (Index i = 2; i < 20; ++i) EXPECT_NEAR(weighted.means[0][i], repeated.means[0][i], 1e-5);
}

LabelledRows labelled(Index count, Random& random, auto target) {
  LabelledRows rows{random_terms(4, count, random).slice(1, 4), {}, std::vector<float>(count, 1)};
  const Panel by_row = rows.cells.transposed();
  for (Index i = 0; i < count; ++i) rows.targets.push_back(static_cast<float>(target(by_row[i])));
  return rows;
}

// The noise has a variance of 0.04, and the step one of 0.25.
TEST(Fits, BoostedTreesFindAStepThatTwoColumnsMake) {
  Random random(5);
  const auto step = [&](const float* x) {
    return (x[0] > 0 && x[1] > -0.5 ? 1 : 0) + 0.2 * random.normal();
  };
  const LabelledRows fresh = labelled(500, random, step);
  const LabelledRows rows = labelled(800, random, step);
  const Panel scores =
      BoostedTrees(rows, labelled(200, random, step), 0, random).predict(fresh.cells);
  EXPECT_LT(total_loss(fresh, 0, scores) / 500, 0.06);
}

// No line does better than ln 3 = 1.1 on classes that follow a product.
TEST(Fits, ThePerceptronFindsClassesThatFollowAProduct) {
  Random random(6);
  const auto label = [](const float* x) {
    return x[0] * x[1] < -0.2 ? 0 : x[0] * x[1] < 0.2 ? 1 : 2;
  };
  const LabelledRows fresh = labelled(500, random, label);
  const LabelledRows rows = labelled(800, random, label);
  const Panel scores =
      NeuralFit(rows, labelled(200, random, label), 3, 0, random).predict(fresh.cells);
  EXPECT_LT(total_loss(fresh, 3, scores) / 500, 0.2);
}

// Cuts are judged by three random sums of the gradients. A guess has a loss of ln 8 = 2.1.
TEST(Fits, BoostedTreesTellEightClassesApart) {
  Random random(7);
  const auto octant = [](const float* x) {
    return (x[0] > 0 ? 4 : 0) + (x[1] > 0 ? 2 : 0) + (x[2] > 0 ? 1 : 0);
  };
  const LabelledRows fresh = labelled(500, random, octant);
  const LabelledRows rows = labelled(800, random, octant);
  const BoostedTrees trees(rows, labelled(200, random, octant), 8, random);
  EXPECT_LT(total_loss(fresh, 8, trees.predict(fresh.cells)) / 500, 0.15);
}

// Errors of variance 1 + 3, of which a subject's five rows share the 3.
TEST(Fits, SubjectEffectsAreTheShareOfTheVarianceThatASubjectHas) {
  Random random(8);
  DataSet known;
  CodedTargets targets;
  for (Index subject = 0; subject < 1000; ++subject) {
    const double effect = std::sqrt(3.0) * random.normal();
    for (int visit = 0; visit < 5; ++visit) {
      targets.values.push_back(static_cast<float>(effect + random.normal()));
      targets.weights.push_back(1);
      known.groups.push_back(subject);
    }
  }
  const SubjectEffects found = SubjectEffects::of(targets, Panel(1, 5000), known.groups);
  EXPECT_NEAR(found.within, 0.75, 0.04);
  EXPECT_NEAR(found.common, 0.75 / 1000, 0.04 / 1000);
}

TEST(Fits, LogisticRegressionRecoversTheLogits) {
  Random random(2);
  constexpr int rows = 4000;
  const Panel terms = random_terms(3, rows, random);
  std::vector<float> labels;
  Panel indicators(3, rows);
  for (Index i = 0; i < rows; ++i) {
    const std::array<double, 3> odds{1, std::exp(2 * terms[1][i]), std::exp(1 - terms[2][i])};
    const Index label = random.categorical(odds);
    labels.push_back(static_cast<float>(label));
    indicators[label][i] = 2;
  }
  LinearFit fit(terms, {0, 1, 1}, 3);
  fit.tune(indicators, 4);
  fit.fit_logistic(labels, 3, 0.5F);
  Panel query(3, 1);
  query[0][0] = query[1][0] = 1;
  query[2][0] = -1;
  const Panel logits = fit.predict(query).means;
  // Three standard errors.
  EXPECT_NEAR(logits[1][0] - logits[0][0], 2, 0.3);
  EXPECT_NEAR(logits[2][0] - logits[0][0], 2, 0.3);
}

// A fit that saw a row's own target would correlate with it by 0.5 or more. Chance alone gives
// 0.04, and tuning adds a little. The many levels call for target means.
TEST(Fits, NoneKnowsATargetThatIsPureNoise) {
  Random random(3);
  const DataSet table = [&] {
    DataSet noise = normal_table(600, 4, 0, random, [&](std::span<double> x) {
      x[0] = static_cast<double>(random.below(400));
      x[1] = static_cast<double>(random.below(3));
      return random.normal();
    });
    noise.is_category = {true, true, false, false};
    return noise;
  }();
  const BaseLearners learners(table, random);
  for (int k = 0; k < std::ssize(learners.known().fits); ++k) {
    double product = 0;
    double square = 0;
    for (Index i = 0; i < 600; ++i) {
      product += learners.known().fits[k][0][i] * learners.targets()[i];
      square += std::pow(learners.known().fits[k][0][i], 2);
    }
    EXPECT_LE(product, 0.15 * std::sqrt(600 * square)) << fit_names[k];
  }
}

TEST(TargetBuckets, GradesGetOneBucketEachAndAPileDoesNot) {
  const auto buckets_of = [](const std::vector<double>& sorted) {
    return TargetBuckets(TargetScale({}, {}, sorted), sorted).buckets;
  };
  const auto grades = buckets_of({0, 0, 0, 1, 1, 1, 1, 2, 2, 2});
  for (const double grade : {0, 1, 2}) EXPECT_NEAR(grades->width(grades->find(grade)), 1, 1e-9);
  const auto amounts = buckets_of({0, 0, 0, 0, 0, 1.1, 1.4, 2.3, 2.9});
  EXPECT_LT(amounts->width(amounts->find(0)), 0.01);
}

TEST(TargetScale, ItsInverseUndoesItInsideAndBeyondTheKnownRange) {
  const std::vector sorted{-0.5, -0.4, 0.0, 1.0, 9.0};
  for (const Warp warp : candidate_warps(sorted)) {
    const TargetScale scale({}, warp, sorted);
    for (const double x : {-30.0, -0.45, 3.0, 100.0}) {
      EXPECT_NEAR(scale.inverse(scale.latent(x)), x, 1e-8);
    }
  }
}

TEST(TablePrior, GivesASingleClassToEveryRow) {
  for (int trial = 0; trial < 200; ++trial) {
    Random random(trial);
    EXPECT_EQ(draw_table(10, 2, 1, random).targets, std::vector<double>(10)) << trial;
  }
}

TEST(TablePrior, DrawsValidTablesWithTheMarksOfMeasurement) {
  int with_gaps = 0;
  int with_categories = 0;
  int with_ties = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Random random(trial);
    const Index rows = trial % 10 == 0 ? 1 + trial / 100 : 60;
    const int classes = trial % 2 * (2 + trial % 25);
    const DataSet table = draw_table(rows, 1 + trial % 12, classes, random);
    ASSERT_EQ(std::ssize(table.targets), rows);
    bool gaps = false;
    for (Index i = 0; i < rows; ++i) {
      const double y = table.targets[i];
      ASSERT_TRUE(classes == 0 ? std::isfinite(y) : y >= 0 && y < classes && y == std::floor(y));
      for (Index j = 0; j < table.inputs.cols(); ++j) {
        const double x = table.inputs(i, j);
        gaps = gaps || std::isnan(x);
        ASSERT_TRUE(std::isnan(x) ||
                    (table.is_category[j] ? x >= 0 && x == std::floor(x) : std::isfinite(x)));
      }
    }
    with_gaps += gaps ? 1 : 0;
    with_categories += table.is_category[0] ? 1 : 0;
    with_ties +=
        classes == 0 && std::ssize(std::set(table.targets.begin(), table.targets.end())) < rows / 2
            ? 1
            : 0;
  }
  for (const int count : {with_gaps, with_categories, with_ties}) {
    EXPECT_GT(count, 15);
    EXPECT_LT(count, 150);
  }
}

}  // namespace
}  // namespace posterity
