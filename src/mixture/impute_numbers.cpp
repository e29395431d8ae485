#include "mixture/impute_numbers.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/context.h"
#include "mixture/column_moments.h"
#include "mixture/gaussian_draws.h"

namespace posterity {
namespace {

using Eigen::VectorXd;
using Range = ImputationModel::Range;

constexpr Index max_fitted_rows = 3000;  // For each cluster; more would hardly narrow an interval.
constexpr Index max_summarised_cells = 150'000;  // For each cluster; it keeps a wide --save quick.
constexpr double negligible = 1e-3;              // A responsibility that moves no interval.

// One cluster, in units in which its columns have about mean 0 and variance 1.
struct ClusterDraws {
  VectorXd centre;
  VectorXd scale;
  std::vector<GaussianDraw> draws;
  /// The prior is scaled by the very values that it is fitted to, so it is too sure of a column
  /// with few. 1 + 1 / values is about what Student's t would add to a 90% interval.
  VectorXd widening;
};

// One cluster's prediction of one cell.
struct CellPart {
  double weight = 0;
  double mean = 0;
  double sd = 0;
};

// A column's spread in the cluster counts its spread within all clusters as one more row, which
// keeps it above zero. Where the cluster has no value at all, the whole column stands in.
ClusterDraws standardisation(const ColumnMoments& moments, Index c) {
  const Index d = moments.means.cols();
  ClusterDraws cluster{VectorXd(d), VectorXd(d)};
  for (Index j = 0; j < d; ++j) {
    const double mean = moments.means(c, j);
    const double overall_mean = std::isnan(moments.overall_means[j]) ? 0 : moments.overall_means[j];
    const double overall_sd = moments.overall_sds[j] > 0
                                  ? moments.overall_sds[j]
                                  : std::max(1e-9 * std::abs(overall_mean), 1e-150);
    const double within = std::max(1 - moments.separation[j], 1e-8);
    const double own = moments.sds(c, j) / overall_sd;
    const auto n = static_cast<double>(moments.sizes[c]);
    cluster.centre[j] = std::isnan(mean) ? overall_mean : mean;
    cluster.scale[j] =
        overall_sd * std::sqrt(std::isnan(mean)  ? 1
                               : std::isnan(own) ? within
                                                 : ((n - 1) * own * own + within) / n);
  }
  return cluster;
}

void in_units(std::span<const double> values, const ClusterDraws& cluster, VectorXd& row) {
  row.resize(std::ssize(values));
  for (Index j = 0; j < row.size(); ++j)
    row[j] = (values[j] - cluster.centre[j]) / cluster.scale[j];
}

// Calls `fit(c, units, rows, stream)` for each cluster, in parallel, with up to
// `max_rows` of its rows in those units.
template <class Fit>
void fit_clusters(MatrixView points, const Assignment& assignment, const ColumnMoments& moments,
                  Index max_rows, const ImputeOptions& options, const Fit& fit) {
  // Drawing each row's cluster keeps the tails that hard labels would cut where clusters overlap.
  Random random(options.seed);
  std::vector<std::vector<Index>> members(moments.sizes.size());
  for (Index i = 0; i < points.rows(); ++i) {
    if (assignment.outliers[i] != 0) continue;
    members[random.categorical(assignment.responsibilities.row(i))].push_back(i);
  }

  parallel_for(std::ssize(members), [&](Index c) {
    Random stream = random.split(c);
    stream.shuffle(std::span(members[c]));
    ClusterDraws cluster = standardisation(moments, c);
    RowMatrix rows(std::min(std::ssize(members[c]), max_rows), points.cols());
    VectorXd row;
    for (Index i = 0; i < rows.rows(); ++i) {
      in_units(points.row(members[c][i]), cluster, row);
      rows.row(i) = row;
    }
    const auto gaps = rows.array().isNaN().cast<double>().colwise().sum().transpose();
    cluster.widening = 1 + 1 / (static_cast<double>(rows.rows()) - gaps).max(2);
    fit(c, std::move(cluster), std::move(rows), stream);
  });
}

// Draws cost time for every row of the table, and differ little when the rows are many.
int draws_for(double rows) { return rows >= max_fitted_rows ? 6 : 30; }

std::vector<Range> ranges_of(MatrixView points, const ColumnMoments& moments) {
  std::vector<Range> ranges(points.cols(), Range::non_negative);
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      if (points(i, j) < 0) ranges[j] = Range::any;
    }
  }
  for (Index j = 0; j < points.cols(); ++j) {
    if (std::isnan(moments.overall_sds[j])) ranges[j] = Range::unknown;
  }
  return ranges;
}

// Newton's method on the mixture's distribution function, with bisection when it leaves the
// bracket.
double quantile(const std::vector<CellPart>& mixture, double probability) {
  double low = INFINITY;
  double high = -INFINITY;
  double total = 0;
  for (const CellPart& part : mixture) {
    low = std::min(low, part.mean - 9 * part.sd);
    high = std::max(high, part.mean + 9 * part.sd);
    total += part.weight;
  }
  double x = std::midpoint(low, high);
  for (int step = 0; step < 100; ++step) {
    double excess = -probability * total;
    double density = 0;
    for (const CellPart& part : mixture) {
      const double z = (x - part.mean) / (part.sd * std::numbers::sqrt2);
      excess += part.weight * std::erfc(-z) / 2;
      density += part.weight * std::exp(-z * z) / (part.sd * std::sqrt(2 * std::numbers::pi));
    }
    if (std::abs(excess) < 1e-7) break;
    (excess < 0 ? low : high) = x;
    x -= excess / density;
    if (!(x > low && x < high)) x = std::midpoint(low, high);
  }
  return x;
}

// Predicts the missing cells of one row after another, reusing its buffers.
class RowPredictor {
 public:
  explicit RowPredictor(const std::vector<ClusterDraws>& clusters) : clusters_(clusters) {}

  /// For each of `gaps`, one part per cluster: the mean and variance over its draws.
  const std::vector<std::vector<CellPart>>& predict(std::span<const double> values,
                                                    const std::vector<Index>& gaps,
                                                    std::span<const double> responsibilities) {
    const Index m = std::ssize(gaps);
    mixtures_.resize(m);
    for (std::vector<CellPart>& mixture : mixtures_) mixture.clear();
    const double least = negligible * std::ranges::max(responsibilities);
    for (Index c = 0; c < std::ssize(clusters_); ++c) {
      if (responsibilities[c] < least) continue;
      const ClusterDraws& cluster = clusters_[c];
      if (cluster.draws.empty()) {  // Its columns are independent.
        for (Index a = 0; a < m; ++a) {
          const Index j = gaps[a];
          mixtures_[a].push_back(
              {responsibilities[c], cluster.centre[j], cluster.scale[j] * cluster.widening[j]});
        }
        continue;
      }
      in_units(values, cluster, row_);
      sums_.setZero(m);
      squares_.setZero(m);
      for (const GaussianDraw& draw : cluster.draws) {
        conditional_.compute(draw, row_, gaps);
        sums_ += conditional_.mean();
        squares_ += conditional_.mean().cwiseAbs2() + conditional_.variances();
      }
      const auto count = static_cast<double>(cluster.draws.size());
      for (Index a = 0; a < m; ++a) {
        const double mean = sums_[a] / count;
        const double sd = std::sqrt(std::max(squares_[a] / count - mean * mean, 1e-12));
        const double scale = cluster.scale[gaps[a]];
        mixtures_[a].push_back({responsibilities[c], cluster.centre[gaps[a]] + scale * mean,
                                scale * sd * cluster.widening[gaps[a]]});
      }
    }
    return mixtures_;
  }

 private:
  const std::vector<ClusterDraws>& clusters_;
  std::vector<std::vector<CellPart>> mixtures_;
  Conditional conditional_;
  VectorXd row_;
  VectorXd sums_;
  VectorXd squares_;
};

void summarise(const std::vector<CellPart>& mixture, double level, double floor,
               ImputedCell& cell) {
  double total = 0;
  double sum = 0;
  for (const CellPart& part : mixture) {
    total += part.weight;
    sum += part.weight * part.mean;
  }
  cell.value = std::max(floor, sum / total);
  // A small chance of a distant cluster can pull the mean outside the central interval.
  cell.low = std::clamp(quantile(mixture, (1 - level) / 2), floor, cell.value);
  cell.high = std::max(cell.value, quantile(mixture, (1 + level) / 2));
}

// `draw_clusters` is called only if there is a cell to fill.
std::vector<ImputedCell> predict_cells(
    MatrixView points, const Assignment& assignment, const std::vector<Range>& ranges,
    const ImputeOptions& options, const std::function<std::vector<ClusterDraws>()>& draw_clusters) {
  std::vector<ImputedCell> cells;
  std::vector<Index> row_starts;  // In `cells`, of each row that has any.
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      if (!std::isnan(points(i, j)) || ranges[j] == Range::unknown) continue;
      if (cells.empty() || cells.back().row != i) row_starts.push_back(std::ssize(cells));
      cells.push_back({i, j});
    }
  }
  if (cells.empty()) return cells;

  const std::vector<ClusterDraws> clusters = draw_clusters();
  constexpr Index block_rows = 64;
  const Index rows = std::ssize(row_starts);
  const auto fill_block = [&](Index block) {
    RowPredictor predictor(clusters);
    std::vector<Index> gaps;
    for (Index r = block * block_rows; r < std::min(rows, (block + 1) * block_rows); ++r) {
      auto cell = cells.begin() + row_starts[r];
      const Index i = cell->row;
      gaps.clear();
      for (Index j = 0; j < points.cols(); ++j) {
        if (std::isnan(points(i, j))) gaps.push_back(j);
      }
      const auto& mixtures =
          predictor.predict(points.row(i), gaps, assignment.responsibilities.row(i));
      for (Index a = 0; a < std::ssize(gaps); ++a) {
        const Range range = ranges[gaps[a]];
        if (range == Range::unknown) continue;
        summarise(mixtures[a], options.level, range == Range::any ? -INFINITY : 0, *cell++);
      }
    }
  };
  parallel_for((rows + block_rows - 1) / block_rows, fill_block);
  return cells;
}

}  // namespace

std::vector<ImputedCell> impute_numbers(MatrixView points, const Assignment& assignment,
                                        const ImputeOptions& options) {
  if (points.cols() > max_correlated_columns) {
    return impute_numbers(summarise_numbers(points, assignment, options), points, assignment,
                          options);
  }
  const ColumnMoments moments = column_moments(points, assignment);
  return predict_cells(points, assignment, ranges_of(points, moments), options, [&] {
    std::vector<ClusterDraws> clusters(moments.sizes.size());
    const auto draw = [&](Index c, ClusterDraws units, RowMatrix rows, Random stream) {
      const int count = draws_for(static_cast<double>(rows.rows()));
      clusters[c] = std::move(units);
      clusters[c].draws = draw_gaussians(std::move(rows), count, stream);
    };
    fit_clusters(points, assignment, moments, max_fitted_rows, options, draw);
    return clusters;
  });
}

ImputationModel summarise_numbers(MatrixView points, const Assignment& assignment,
                                  const ImputeOptions& options) {
  const ColumnMoments moments = column_moments(points, assignment);
  ImputationModel model{ranges_of(points, moments),
                        std::vector<ClusterSummary>(moments.sizes.size())};
  if (points.cols() == 0) return model;
  const auto keep = [&](Index c, const ClusterDraws& units, RowMatrix rows, Random stream) {
    const auto copy = [](const VectorXd& v) { return std::vector(v.begin(), v.end()); };
    model.clusters[c] = {copy(units.centre), copy(units.scale), copy(units.widening)};
    if (points.cols() > max_correlated_columns) return;
    summarise_gaussian(std::move(rows), stream, model.clusters[c]);
  };
  const Index rows = std::clamp<Index>(max_summarised_cells / points.cols(), 100, max_fitted_rows);
  fit_clusters(points, assignment, moments, rows, options, keep);
  return model;
}

std::vector<ImputedCell> impute_numbers(const ImputationModel& model, MatrixView points,
                                        const Assignment& assignment,
                                        const ImputeOptions& options) {
  return predict_cells(points, assignment, model.ranges, options, [&] {
    const auto copy = [&](const std::vector<double>& v) {
      return VectorXd(Eigen::Map<const VectorXd>(v.data(), points.cols()));
    };
    std::vector<ClusterDraws> clusters(model.clusters.size());
    parallel_for(std::ssize(clusters), [&](Index c) {
      const ClusterSummary& summary = model.clusters[c];
      clusters[c] = {copy(summary.centre), copy(summary.scale), {}, copy(summary.widening)};
      if (summary.root.empty()) return;
      clusters[c].draws =
          draw_gaussians(summary, draws_for(summary.mean_weight), Random(options.seed).split(c));
    });
    return clusters;
  });
}

}  // namespace posterity
