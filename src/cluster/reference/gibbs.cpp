#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "base/context.h"
#include "cluster/reference/chain.h"
#include "cluster/reference/kmeans.h"
#include "cluster/reference/problem.h"
#include "cluster/reference/silhouette.h"
#include "metrics/convergence.h"

namespace posterity::engines {
namespace {

constexpr int default_chains = 4;
constexpr int default_sweeps = 200;
constexpr double r_hat_limit = 1.1;

struct Partition {
  double log_joint = -HUGE_VAL;
  int chain = 0;
  std::vector<int> labels;
};

class Sampler {
 public:
  explicit Sampler(const Problem& problem)
      : problem_(problem),
        options_(problem.options.reference),
        points_(problem.table.points),
        prior_(problem.table.prior(options_.beta)),
        model_(prior_, points_.rows(), problem.max_clusters, options_.dirichlet_process,
               problem.table.levels),
        random_(problem.options.seed),
        chains_(options_.chains.value_or(default_chains)),
        sweeps_(options_.sweeps.value_or(default_sweeps)),
        counts_(chains_, sweeps_),
        log_joints_(chains_, sweeps_),
        acceptances_(chains_) {
    if (options_.co_clustering) paired_rows_ = rows_for_pairs(points_.rows(), random_);
    together_ = Matrix(std::ssize(paired_rows_), std::ssize(paired_rows_));
  }

  [[nodiscard]] EngineAnswer run() {
    const Matrix start_points = problem_.table.start_points();
    const KMeans kmeans(start_points);
    parallel_for(chains_, [&](Index chain) { run_chain(static_cast<int>(chain), kmeans); });
    EngineAnswer answer;
    describe_chains(answer);
    describe_clusters(answer);
    return answer;
  }

 private:
  // Unless a start is given, the chains' counts are spread from the most down, so that their
  // agreement means something.
  [[nodiscard]] std::vector<int> start_of(int chain, const KMeans& kmeans) const {
    if (!problem_.start.empty()) return problem_.start;
    const Index most = std::min<Index>(problem_.max_clusters, points_.rows());
    const auto count = static_cast<int>(most - most * chain / chains_);
    return kmeans.refine(kmeans.seed(count, random_.split(chain).split(0)), 10).labels;
  }

  void run_chain(int index, const KMeans& kmeans) {
    Chain chain(model_, points_, start_of(index, kmeans), random_.split(index));
    for (int sweep = -sweeps_ / 2; sweep < sweeps_; ++sweep) {
      chain.sweep();
      if (sweep < 0) continue;
      counts_(index, sweep) = chain.count();
      log_joints_(index, sweep) = chain.log_joint();
      offer(chain, index);
      count_pairs(chain.labels());
    }
    acceptances_[index] = chain.acceptance();

    if (const std::optional<int> wanted = problem_.options.num_clusters) {
      chain.steer_to(*wanted);
      offer(chain, index);
    }
  }

  // A tie goes to the earlier chain, so the order in which threads arrive does not matter.
  void offer(const Chain& chain, int index) {
    if (chain.count() != problem_.options.num_clusters.value_or(chain.count())) return;
    const double log_joint = chain.log_joint();
    const std::scoped_lock lock(mutex_);
    Partition& best = best_by_count_[chain.count()];
    if (best.labels.empty() || log_joint > best.log_joint ||
        (log_joint == best.log_joint && index < best.chain)) {
      best = {log_joint, index, chain.labels()};
    }
  }

  void count_pairs(std::span<const int> labels) {
    if (paired_rows_.empty()) return;
    std::vector<double> paired;
    paired.reserve(paired_rows_.size());
    for (const Index row : paired_rows_) paired.push_back(labels[row]);
    const std::scoped_lock lock(mutex_);
    for (Index a = 0; a < together_.rows(); ++a) {
      const double own = paired[a];
      const std::span<double> sums = together_.row(a);
      for (Index b = 0; b <= a; ++b) sums[b] += paired[b] == own ? 1 : 0;
    }
  }

  [[nodiscard]] std::span<const double> all_counts() const {
    return {counts_.data(), static_cast<std::size_t>(counts_.rows() * counts_.cols())};
  }

  // The paper's prior counts empty components too, as the `gaussian` model does.
  [[nodiscard]] TraceSummary count_probability(int count, int most_drawn) const {
    const bool with_empty = options_.beta && !options_.dirichlet_process;
    std::vector<double> given_groups(most_drawn + 1);
    for (int t = 1; t <= most_drawn; ++t) {
      given_groups[t] =
          with_empty ? model_.component_probability(count, t) : static_cast<double>(t == count);
    }
    Matrix draws(chains_, sweeps_);
    std::ranges::transform(all_counts(), draws.data(),
                           [&](double t) { return given_groups[static_cast<Index>(t)]; });
    return summarize(draws);
  }

  void describe_chains(EngineAnswer& answer) {
    const TraceSummary count = summarize(counts_);
    const TraceSummary log_joint = summarize(log_joints_);
    ChainDiagnostics chains{
        .chains = chains_,
        .r_hat = std::max(count.r_hat, log_joint.r_hat),
        .effective_draws = std::min(count.effective_draws, log_joint.effective_draws)};
    for (const double acceptance : acceptances_) {
      chains.split_merge_acceptance += acceptance / chains_;
    }
    const auto most_drawn = static_cast<int>(std::ranges::max(all_counts()));
    for (int k = 1; k <= std::max(most_drawn, problem_.max_clusters); ++k) {
      const TraceSummary probability = count_probability(k, most_drawn);
      answer.count_posterior.push_back(probability.mean);
      chains.count_standard_error.push_back(probability.standard_error);
    }
    for (Index a = 0; a < together_.rows(); ++a) {
      for (Index b = 0; b <= a; ++b) {
        together_(a, b) /= static_cast<double>(all_counts().size());
        together_(b, a) = together_(a, b);
      }
    }
    chains.co_clustering_rows = std::move(paired_rows_);
    chains.co_clustering = std::move(together_);

    const bool converged = chains.r_hat < r_hat_limit;
    if (!converged) {
      answer.warnings.push_back(
          Diagnostic("not_converged",
                     fmt::format(
                         "The chains disagree (R-hat {:.2f}, expected under {}), so P(k) is rough.",
                         chains.r_hat, r_hat_limit))
              .advise(fmt::format("Raise {{}} from {}.", sweeps_), {{"sweeps"}}));
    }
    answer.diagnostics = {
        .converged = converged, .iterations = sweeps_, .sampler = std::move(chains)};
  }

  // The clusters are those of the best partition drawn with the given or the commonest count.
  void describe_clusters(EngineAnswer& answer) {
    const auto commonest = std::ranges::max_element(best_by_count_, {}, [&](const auto& entry) {
      return std::ranges::count(all_counts(), entry.first);
    });
    Partition& best = commonest->second;
    answer.diagnostics.objective = best.log_joint + problem_.table.log_jacobian;
    Chain chain(model_, points_, std::move(best.labels), random_.split(chains_));
    // Missing cells start at their cluster's mean, and need some sweeps to spread out.
    if (problem_.table.incomplete_rows > 0) std::ignore = chain.memberships(sweeps_ / 4);
    answer.responsibilities = chain.memberships(sweeps_ / 2);

    for (int c = 0; c < chain.count(); ++c) {
      Moments posterior = prior_.moments;
      for (Index i = 0; i < points_.rows(); ++i) {
        posterior.add(chain.points().row(i), answer.responsibilities(i, c));
      }
      const double size = posterior.weight - prior_.moments.weight;
      for (Index a = 0; a < points_.cols(); ++a) {
        for (double& value : posterior.scatter.row(a)) value /= prior_.degrees + size;
      }
      answer.clusters.push_back(problem_.table.restore(size / static_cast<double>(points_.rows()),
                                                       posterior.mean, posterior.scatter));
      answer.clusters.back().levels = chain.group(c).levels.probabilities;
    }
  }

  const Problem& problem_;
  const EngineOptions& options_;
  MatrixView points_;
  NormalWishart prior_;
  CollapsedModel model_;
  Random random_;
  int chains_;
  int sweeps_;
  Matrix counts_;  ///< Chains by sweeps.
  Matrix log_joints_;
  std::vector<double> acceptances_;
  std::vector<Index> paired_rows_;

  std::mutex mutex_;  ///< Guards the two below.
  std::map<int, Partition> best_by_count_;
  Matrix together_;  ///< Whole numbers until the end, so the order of additions does not matter.
};

}  // namespace

EngineAnswer sample_partitions(const Problem& problem) { return Sampler(problem).run(); }

}  // namespace posterity::engines
