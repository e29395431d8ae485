#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/context.h"
#include "base/log_gamma.h"
#include "cluster/labels.h"
#include "cluster/reference/kmeans.h"
#include "cluster/reference/mixture_fit.h"
#include "cluster/reference/problem.h"
#include "cluster/reference/silhouette.h"

namespace posterity::engines {
namespace {

constexpr int default_restarts = 10;

// Equal round Gaussians, of which the likeliest is the nearest.
MixtureFit as_mixture(const KMeansFit& kmeans) {
  const Index count = kmeans.centres.rows();
  const Index columns = kmeans.centres.cols();
  const double variance =
      kmeans.sum_of_squares / static_cast<double>(kmeans.labels.size() * columns);
  Component component{.covariance = Matrix(columns, columns)};
  for (Index j = 0; j < columns; ++j) component.covariance(j, j) = std::max(variance, 1e-6);
  component.whitener.set(component.covariance);
  MixtureFit fit{.weights = std::vector<double>(count, 1 / static_cast<double>(count)),
                 .objective = -kmeans.sum_of_squares,
                 .iterations = kmeans.iterations,
                 .converged = kmeans.converged};
  for (Index c = 0; c < count; ++c) {
    component.mean.assign(kmeans.centres.row(c).begin(), kmeans.centres.row(c).end());
    fit.components.push_back(component);
  }
  return fit;
}

class Search {
 public:
  explicit Search(const Problem& problem)
      : problem_(problem),
        engine_(problem.options.engine),
        options_(problem.options.reference),
        points_(problem.table.points),
        criterion_(engine_ == Engine::kmeans ? Criterion::silhouette
                                             : options_.criterion.value_or(Criterion::bic)),
        start_points_(problem.table.start_points()),
        kmeans_(start_points_),
        blocks_(points_, problem.table.levels),
        prior_(problem.table.prior(options_.beta)) {}

  [[nodiscard]] EngineAnswer run() const {
    const int given =
        problem_.start.empty() ? problem_.options.num_clusters.value_or(0) : problem_.start_count;
    const auto most = static_cast<int>(std::min<Index>(problem_.max_clusters, points_.rows()));
    const int first = given > 0 ? given : 1;
    const int last = given > 0 ? given : most;
    const std::vector<MixtureFit> fits = best_fits(first, last);

    std::vector<double> scores(std::max(last, problem_.max_clusters), NAN);
    if (given == 0 || criterion_ != Criterion::silhouette) {
      parallel_for(std::ssize(fits), criterion_ == Criterion::silhouette ? Context::threads() : 1,
                   [&](Index i) { scores[first + i - 1] = score(fits[i]); });
    }
    int chosen = first;
    for (int k = first + 1; k <= last; ++k) {
      const double best = merit(scores[chosen - 1]);
      if (merit(scores[k - 1]) > best) chosen = k;
    }

    EngineAnswer answer = describe(fits[chosen - first]);
    answer.count_posterior = count_weights(scores, chosen);
    answer.diagnostics.count_scores = std::move(scores);
    return answer;
  }

 private:
  [[nodiscard]] MixtureFit fit(int count, int restart) const {
    const auto seeds = [&] {
      return kmeans_.seed(count, Random(problem_.options.seed).split(count).split(restart));
    };
    const std::vector<int>& given = problem_.start;
    if (engine_ == Engine::kmeans) {
      return as_mixture(
          kmeans_.refine(given.empty() ? seeds() : label_means(points_, given, count),
                         options_.max_iterations.value_or(KMeans::default_iterations)));
    }
    const Expectation start = label_statistics(
        points_, problem_.table.levels,
        given.empty() ? kmeans_.refine(seeds(), KMeans::default_iterations).labels : given, count);
    const Stopping stopping{options_.max_iterations.value_or(Stopping().max_iterations),
                            options_.tolerance.value_or(Stopping().tolerance)};
    return engine_ == Engine::em ? fit_em(blocks_, start, stopping)
                                 : fit_vi(blocks_, start, prior_, stopping);
  }

  // Fits of one count may differ in which discrete columns they find relevant.
  [[nodiscard]] double priced(const MixtureFit& fit) const {
    return fit.objective - fit.level_parameters / 2 * std::log(points_.rows());
  }

  // A tie goes to the earlier restart, so the order in which threads finish does not matter.
  [[nodiscard]] std::vector<MixtureFit> best_fits(int first, int last) const {
    const int restarts = problem_.start.empty() ? options_.restarts.value_or(default_restarts) : 1;
    std::vector<MixtureFit> best(last - first + 1);
    std::vector<int> best_restart(best.size());
    std::mutex mutex;
    parallel_for(std::ssize(best) * restarts, [&](Index task) {
      const int count = last - static_cast<int>(task / restarts);  // The slowest come first.
      const auto restart = static_cast<int>(task % restarts);
      if (count == 1 && restart > 0) return;
      MixtureFit found = fit(count, restart);
      const std::scoped_lock lock(mutex);
      MixtureFit& kept = best[count - first];
      if (kept.components.empty() || priced(found) > priced(kept) ||
          (priced(found) == priced(kept) && restart < best_restart[count - first])) {
        kept = std::move(found);
        best_restart[count - first] = restart;
      }
    });
    return best;
  }

  [[nodiscard]] double score(const MixtureFit& fit) const {
    const auto count = static_cast<double>(fit.components.size());
    const double log_density = fit.objective + problem_.table.log_jacobian;
    if (engine_ == Engine::vi) return log_density - log_gamma(count + 1);
    if (criterion_ == Criterion::silhouette) {
      Context::poll();
      return silhouette(points_, likeliest(blocks_.responsibilities(fit.components)),
                        rows_for_pairs(points_.rows(), Random(problem_.options.seed)));
    }
    const auto columns = static_cast<double>(points_.cols());
    const double parameters = count * (columns + 1) * (columns + 2) / 2 - 1 + fit.level_parameters;
    const double price = criterion_ == Criterion::aic ? 2 : std::log(points_.rows());
    return price * parameters - 2 * log_density;
  }

  // Higher is better. Except for the silhouette, it is on the scale of a log probability.
  [[nodiscard]] double merit(double score) const {
    if (std::isnan(score)) return -HUGE_VAL;
    return engine_ == Engine::vi || criterion_ == Criterion::silhouette ? score : -score / 2;
  }

  [[nodiscard]] std::vector<double> count_weights(std::span<const double> scores,
                                                  int chosen) const {
    std::vector<double> weights(scores.size());
    weights[chosen - 1] = 1;
    if (criterion_ == Criterion::silhouette) return weights;
    for (Index k = 0; k < std::ssize(scores); ++k) {
      weights[k] = std::exp(merit(scores[k]) - merit(scores[chosen - 1]));
    }
    const double total = std::reduce(weights.begin(), weights.end());
    for (double& weight : weights) weight /= total;
    return weights;
  }

  [[nodiscard]] EngineAnswer describe(const MixtureFit& fit) const {
    EngineAnswer answer{.responsibilities = blocks_.responsibilities(fit.components)};
    for (Index c = 0; c < std::ssize(fit.components); ++c) {
      const Component& component = fit.components[c];
      answer.clusters.push_back(
          problem_.table.restore(fit.weights[c], component.mean, component.covariance));
      answer.clusters.back().levels = component.levels.probabilities;
    }
    answer.diagnostics = {.converged = fit.converged,
                          .iterations = fit.iterations,
                          .objective = fit.objective + problem_.table.log_jacobian};
    if (engine_ == Engine::kmeans) {
      answer.diagnostics.objective = -fit.objective;
      const std::vector<int> labels = likeliest(answer.responsibilities);
      answer.responsibilities = Matrix(points_.rows(), std::ssize(fit.components));
      for (Index i = 0; i < points_.rows(); ++i) answer.responsibilities(i, labels[i]) = 1;
    }
    if (!fit.converged) {
      answer.warnings.push_back(
          Diagnostic("not_converged",
                     fmt::format("The fit was still changing after {} iterations.", fit.iterations))
              .advise("Raise {}.", {{"max_iterations"}}));
    }
    const double least_rows = std::ranges::min(fit.weights) * static_cast<double>(points_.rows());
    if (engine_ == Engine::em && least_rows < static_cast<double>(points_.cols()) + 0.5) {
      answer.warnings.emplace_back(
          "tiny_cluster",
          "A cluster has no more rows than there are columns, too few for a covariance, which "
          "inflates the likelihood. The engines vi and gibbs do not have this fault.");
    }
    return answer;
  }

  const Problem& problem_;
  Engine engine_;
  const EngineOptions& options_;
  MatrixView points_;
  Criterion criterion_;
  Matrix start_points_;
  KMeans kmeans_;
  PatternBlocks blocks_;
  NormalWishart prior_;
};

}  // namespace

EngineAnswer search_counts(const Problem& problem) { return Search(problem).run(); }

}  // namespace posterity::engines
