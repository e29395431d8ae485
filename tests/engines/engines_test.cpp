// What every reference engine promises. tests/engines/test_scikit_learn.py checks their numbers.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <thread>

#include "base/context.h"
#include "cluster/labels.h"
#include "cluster/reference/problem.h"
#include "posterity/metrics.h"
#include "posterity/priors.h"
#include "support.h"

namespace posterity {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Row i belongs to group i % groups, and the groups lie 12 standard deviations apart.
Matrix blobs(Index rows = 120, Index columns = 3, int groups = 3) {
  Random random(1);
  Matrix points(rows, columns);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      points(i, j) = random.normal() + 12 * static_cast<double>((i + j) % groups);
    }
  }
  return points;
}

double agreement(const EngineAnswer& answer, int groups = 3) {
  std::vector<int> truth(answer.responsibilities.rows());
  for (int i = 0; i < std::ssize(truth); ++i) truth[i] = i % groups;
  return adjusted_rand_index(truth, likeliest(answer.responsibilities));
}

std::vector<double> cells_of(const Matrix& matrix) {
  return {matrix.data(), matrix.data() + matrix.rows() * matrix.cols()};
}

Matrix changed(Matrix points, const std::function<double(std::span<double>, Index)>& cell) {
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) points(i, j) = cell(points.row(i), j);
  }
  return points;
}

void expect_well_formed(const EngineAnswer& answer) {
  const auto sum = [](std::span<const double> x) { return std::reduce(x.begin(), x.end()); };
  ASSERT_EQ(answer.responsibilities.cols(), std::ssize(answer.clusters));
  for (Index i = 0; i < answer.responsibilities.rows(); ++i) {
    ASSERT_NEAR(sum(answer.responsibilities.row(i)), 1, 1e-9);
  }
  EXPECT_NEAR(sum(answer.count_posterior), 1, 1e-9);
  for (const GaussianCluster& cluster : answer.clusters) {
    EXPECT_TRUE(std::isfinite(sum(cluster.mean) + sum(cells_of(cluster.covariance))));
    for (Index j = 0; j < cluster.covariance.rows(); ++j) EXPECT_GT(cluster.covariance(j, j), 0);
  }
}

auto attempt(const Matrix& points, const ClusterOptions& options) {
  return [=] { std::ignore = run_engine(points, options); };
}

class EveryEngine : public testing::TestWithParam<Engine> {
 protected:
  static EngineAnswer run(const Matrix& points, ClusterOptions options = {}) {
    options.engine = GetParam();
    const Context context(options.threads, options.poll);
    EngineAnswer answer = run_engine(points, options);
    expect_well_formed(answer);
    return answer;
  }
};

INSTANTIATE_TEST_SUITE_P(Engines, EveryEngine,
                         testing::Values(Engine::gibbs, Engine::vi, Engine::em, Engine::kmeans),
                         [](const auto& test) { return std::string(engine_name(test.param)); });

TEST_P(EveryEngine, FindsSeparateGroupsAndTheirCentres) {
  const EngineAnswer answer = run(blobs(300));
  EXPECT_EQ(agreement(answer), 1);
  EXPECT_GT(answer.count_posterior[2], 0.9);
  EXPECT_TRUE(answer.diagnostics.converged);
  const GaussianCluster& first = answer.clusters[likeliest(answer.responsibilities)[0]];
  for (int j = 0; j < 3; ++j) EXPECT_NEAR(first.mean[j], 12 * j, 0.45);  // 4.5 standard errors.
}

TEST_P(EveryEngine, GivesTheSameBitsAtAnyThreadCount) {
  Random random(2);
  const Matrix points = sample(GaussianPrior{.beta = 1}, 150, 2, random).points;
  const EngineAnswer one = run(points, {.seed = 5, .threads = 1});
  const EngineAnswer many = run(points, {.seed = 5, .threads = 3});
  EXPECT_EQ(cells_of(one.responsibilities), cells_of(many.responsibilities));
  EXPECT_EQ(one.count_posterior, many.count_posterior);
}

TEST_P(EveryEngine, FitsAGivenCount) {
  for (const int count : {1, 2, 5, 12}) {
    const EngineAnswer answer = run(blobs(), {.num_clusters = count});
    EXPECT_EQ(answer.responsibilities.cols(), count);
    const std::vector<int> labels = likeliest(answer.responsibilities);
    if (std::ssize(std::set(labels.begin(), labels.end())) < count) {
      EXPECT_EQ(GetParam(), Engine::vi);  // It empties the components that it does not need.
      EXPECT_THAT(answer.warnings, Contains(HasSubstr("asked for")));
    }
  }
}

TEST_P(EveryEngine, IgnoresOffsetsUnitsAndConstantColumns) {
  const Matrix points = changed(blobs(300, 4), [](std::span<double> row, Index j) {
    return std::array{row[0] + 1e12, row[1] * 1e-100, row[2] * 1e100, 0.1}[j];
  });
  EXPECT_EQ(agreement(run(points)), 1);
}

TEST_P(EveryEngine, SurvivesDegenerateTables) {
  const Matrix duplicates =
      changed(blobs(30), [](auto row, Index j) { return std::round(row[j] / 12); });
  EXPECT_EQ(agreement(run(duplicates)), 1);
  run(duplicates, {.num_clusters = 5});
  run(changed(blobs(), [](auto row, Index j) { return j == 2 ? row[0] - row[1] : row[j]; }));
  run(blobs(8, 40));
  run(blobs(2));
  run(blobs(4), {.num_clusters = 4});
  EXPECT_EQ(run(blobs(1)).clusters.size(), 1);
  EXPECT_EQ(run(Matrix(20, 2, 7)).clusters.size(), 1);
}

TEST_P(EveryEngine, RefusesWhatItCannotTake) {
  const Engine engine = GetParam();
  EXPECT_THAT(attempt(blobs(5, 201), {.engine = engine}), refuses("--columns"));
  EXPECT_THAT(
      [&] {
        return cluster(ClusterModel::load("general"), blobs(5),
                       {.num_clusters = 6, .engine = engine});
      },
      refuses("the table has 5"));
  EXPECT_THAT(attempt(changed(blobs(), [](auto row, Index j) { return row[j] * 1e200; }),
                      {.engine = engine}),
              refuses("units"));
}

TEST_P(EveryEngine, IntegratesMissingCellsOutOrNamesTheOptionThatFillsThem) {
  Matrix points = blobs(300);
  Random random(3);
  blank_cells(points, 0.3, random);
  if (GetParam() == Engine::gibbs || GetParam() == Engine::em) {
    EXPECT_EQ(agreement(run(points)), 1);
    std::ranges::fill(points.row(0), NAN);
    EXPECT_NEAR(run(points, {.num_clusters = 3}).responsibilities(0, 0), 1.0 / 3, 0.02);
  } else {
    EXPECT_THAT(attempt(points, {.engine = GetParam()}), refuses("--fill"));
  }
  run(points, {.reference = {.fill = Fill::median}});
}

TEST_P(EveryEngine, StopsWhenPollThrows) {
  const auto caller = std::this_thread::get_id();
  const auto poll = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    throw std::domain_error("stop");
  };
  EXPECT_THROW(run(blobs(20'000), {.threads = 2, .poll = poll}), std::domain_error);
}

TEST_P(EveryEngine, SaysWhenTheCountIsAtItsLimit) {
  EXPECT_THAT(run(blobs(300, 3, 6), {.reference = {.max_clusters = 2}}).warnings,
              Contains(HasSubstr("Raise max_clusters")));
}

TEST(Gibbs, DirichletProcessPassesTheFiniteMixturesLimit) {
  const EngineAnswer answer =
      run_engine(blobs(420, 2, 14),
                 {.engine = Engine::gibbs, .reference = {.beta = 1e-4, .dirichlet_process = 1}});
  EXPECT_GE(answer.clusters.size(), 14);
  EXPECT_GT(agreement(answer, 14), 0.95);
}

TEST(Gibbs, CoClusteringCoversASampleOfALongTable) {
  const EngineAnswer answer = run_engine(
      blobs(2500),
      {.engine = Engine::gibbs, .reference = {.chains = 1, .sweeps = 40, .co_clustering = true}});
  const ChainDiagnostics chains = answer.diagnostics.sampler.value_or(ChainDiagnostics());
  const std::vector<Index>& rows = chains.co_clustering_rows;
  ASSERT_EQ(rows.size(), 2000);
  for (Index b = 0; b < 2000; ++b) {
    EXPECT_EQ(chains.co_clustering(0, b) > 0.5, rows[0] % 3 == rows[b] % 3);
  }
}

TEST(Gibbs, WarnsOfChainsThatAreTooShortToAgree) {
  const EngineAnswer answer =
      run_engine(blobs(3000), {.engine = Engine::gibbs, .reference = {.sweeps = 4}});
  EXPECT_FALSE(answer.diagnostics.converged);
  EXPECT_THAT(answer.warnings, Contains(HasSubstr("Raise sweeps")));
}

TEST(EngineOptions, OneThatWouldHaveNoEffectIsRefused) {
  const auto with = [](Engine engine, const EngineOptions& options) {
    return attempt(blobs(), {.engine = engine, .reference = options});
  };
  EXPECT_THAT(with(Engine::pfn, {.beta = 0.1}), refuses("gibbs, vi"));
  EXPECT_THAT(with(Engine::em, {.beta = 0.1}), refuses("--beta"));
  EXPECT_THAT(with(Engine::vi, {.sweeps = 10}), refuses("--sweeps"));
  EXPECT_THAT(with(Engine::gibbs, {.restarts = 2}), refuses("--restarts"));
  EXPECT_THAT(with(Engine::gibbs, {.max_clusters = 5, .dirichlet_process = 1}),
              refuses("no effect"));
  EXPECT_THAT(with(Engine::em, {.start_labels = {0}, .restarts = 2}), refuses("no effect"));
  EXPECT_THAT(with(Engine::em, {.start_labels = {0}}), refuses("120 rows"));
  std::vector<int> gapped(120);
  gapped[6] = -1;
  EXPECT_THAT(with(Engine::em, {.start_labels = gapped}), refuses("row 7"));
  EXPECT_THAT(with(Engine::vi, {.beta = NAN}), refuses("must be from"));
  EXPECT_THAT(with(Engine::gibbs, {.chains = 0}), refuses("must be from"));
}

}  // namespace
}  // namespace posterity
