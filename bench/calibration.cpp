// How often a model is right on fresh draws from its own training tables, beside what it claims,
// for each kind of column. Usage: calibration MODEL [TABLES]
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/context.h"
#include "cluster/labels.h"
#include "cluster/networks/slots/model.h"
#include "cluster/priors/training_tables.h"
#include "metrics/matching.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

/// Claims in ten bins of their probability.
class Reliability {
 public:
  void add(double claimed, bool right) {
    Bin& bin = bins_[std::min(9, static_cast<int>(10 * claimed))];
    bin.claimed += claimed;
    bin.right += right ? 1 : 0;
    ++count_;
  }
  void add(const Reliability& other) {
    for (int b = 0; b < 10; ++b) {
      bins_[b].claimed += other.bins_[b].claimed;
      bins_[b].right += other.bins_[b].right;
    }
    count_ += other.count_;
  }

  /// The expected calibration error.
  [[nodiscard]] double error() const {
    double sum = 0;
    for (const Bin& bin : bins_) sum += std::abs(bin.claimed - bin.right);
    return sum / count_;
  }

  /// The share that was right, the share claimed, and the error.
  [[nodiscard]] std::string cells() const {
    Bin all;
    for (const Bin& bin : bins_) {
      all.claimed += bin.claimed;
      all.right += bin.right;
    }
    return fmt::format("{:.1f}% | {:.1f}% | {:.3f}", 100 * all.right / count_,
                       100 * all.claimed / count_, error());
  }

 private:
  struct Bin {
    double claimed = 0;
    double right = 0;
  };
  std::array<Bin, 10> bins_;
  double count_ = 0;
};

struct Tally {
  Reliability rows;
  Reliability choices;  ///< Of the rows that had two or more clusters to choose from.
  Reliability count;
  double agreement = 0;
};

/// A row is right if its cluster is the one matched to its true cluster. Rows of a true cluster
/// that has no match are all wrong. Outliers have no true cluster, and are left out.
Tally score(const MixtureDraw& draw, const Clustering& result) {
  std::vector<Index> rows;
  std::vector<int> truth;
  std::vector<int> labels;
  Matrix cost(draw.num_components, result.num_clusters);
  for (Index i = 0; i < draw.points.rows(); ++i) {
    if (draw.strays[i]) continue;
    rows.push_back(i);
    --cost(truth.emplace_back(draw.labels[i]), labels.emplace_back(result.labels[i]));
  }
  const std::vector<int> matching = best_matching(cost);
  const std::vector<double>& posterior = result.count_posterior;
  Tally tally{.agreement = adjusted_rand_index(truth, labels)};
  tally.count.add(
      std::ranges::max(posterior),
      most_probable(posterior) == std::min<Index>(draw.num_components, std::ssize(posterior)));
  for (const Index i : rows) {
    tally.rows.add(result.responsibilities(i, result.labels[i]),
                   matching[draw.labels[i]] == result.labels[i]);
  }
  if (result.num_clusters > 1) tally.choices = tally.rows;
  return tally;
}

void report(const ClusterModel& model, int tables) {
  const SlotSettings settings = read_settings(ClusterNetwork::of(model).file.metadata);
  constexpr std::array names{"Numbers", "Flags", "Grades", "Counts", "Categories", "Mixed"};
  fmt::print(
      "| Columns | Count right | Claimed | Error | Rows right | Claimed | Error | Error with "
      "one-cluster answers | ARI |\n"
      "|---|---|---|---|---|---|---|---|---|\n");
  for (int kind = 0; kind < (settings.discrete ? std::ssize(names) : 1); ++kind) {
    std::vector<Tally> tallies(tables);
    parallel_for(tables, [&](Index t) {
      Random random = Random(20'000 + kind).split(t);
      const MixtureDraw draw =
          draw_training_table(settings, model.card(), random, static_cast<ColumnKinds>(kind));
      ClusterOptions options;
      options.levels = draw.levels;
      tallies[t] = score(draw, cluster(model, draw.points, options));
    });
    Tally total;
    for (const Tally& tally : tallies) {
      total.rows.add(tally.rows);
      total.choices.add(tally.choices);
      total.count.add(tally.count);
      total.agreement += tally.agreement / tables;
    }
    fmt::print("| {} | {} | {} | {:.3f} | {:.3f} |\n", names[kind], total.count.cells(),
               total.choices.cells(), total.rows.error(), total.agreement);
  }
}

}  // namespace
}  // namespace posterity

int main(int argc, char** argv) {
  posterity::report(posterity::ClusterModel::load(argc > 1 ? argv[1] : "general"),
                    argc > 2 ? std::stoi(argv[2]) : 2000);
}
