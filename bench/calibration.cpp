// How often a model is right on fresh draws from its own training tables, beside what it claims.
// Usage: calibration MODEL [TABLES]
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

struct Bin {
  double count = 0;
  double claimed = 0;
  double right = 0;

  void add(const Bin& other) {
    count += other.count, claimed += other.claimed, right += other.right;
  }
};

struct Tally {
  std::array<Bin, 10> rows;
  Bin count;
  double agreement = 0;
};

/// A row is right if its cluster is the one matched to its true cluster. Rows of a true cluster
/// that has no match are all wrong. Outliers have no true cluster, and are left out.
Tally judge(const MixtureDraw& draw, const Clustering& result) {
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
  Tally tally{
      .count = {1, std::ranges::max(result.count_posterior),
                most_probable(result.count_posterior) ==
                        std::min<Index>(draw.num_components, std::ssize(result.count_posterior))
                    ? 1.0
                    : 0.0},
      .agreement = adjusted_rand_index(truth, labels)};
  for (const Index i : rows) {
    const double claimed = result.responsibilities(i, result.labels[i]);
    tally.rows[std::min(9, static_cast<int>(10 * claimed))].add(
        {1, claimed, matching[draw.labels[i]] == result.labels[i] ? 1.0 : 0.0});
  }
  return tally;
}

void report(const ClusterModel& model, int tables) {
  std::vector<Tally> tallies(tables);
  parallel_for(tables, [&](Index t) {
    Random random = Random(20'000).split(t);
    const MixtureDraw draw =
        draw_training_table(read_settings(model.body().file.metadata).family, model.card(), random);
    tallies[t] = judge(draw, cluster(model, draw.points, {.threads = 1}));
  });
  Tally total;
  double rows = 0;
  for (const Tally& tally : tallies) {
    for (int b = 0; b < 10; ++b) total.rows[b].add(tally.rows[b]), rows += tally.rows[b].count;
    total.count.add(tally.count);
    total.agreement += tally.agreement / tables;
  }
  fmt::print(
      "| Probability given | Share of rows | Mean probability | Right |\n|---|---|---|---|\n");
  double error = 0;
  for (int b = 0; b < 10; ++b) {
    const Bin& bin = total.rows[b];
    error += std::abs(bin.claimed - bin.right) / rows;
    if (bin.count == 0) continue;
    fmt::print("| {:.1f} to {:.1f} | {:.1f}% | {:.3f} | {:.3f} |\n", b / 10.0, (b + 1) / 10.0,
               100 * bin.count / rows, bin.claimed / bin.count, bin.right / bin.count);
  }
  fmt::print("\nCalibration error {:.4f}; count right {:.1f}%, claimed {:.1f}%; ARI {:.3f}\n",
             error, 100 * total.count.right / tables, 100 * total.count.claimed / tables,
             total.agreement);
}

}  // namespace
}  // namespace posterity

int main(int argc, char** argv) {
  posterity::report(posterity::ClusterModel::load(argc > 1 ? argv[1] : "general"),
                    argc > 2 ? std::stoi(argv[2]) : 2000);
}
