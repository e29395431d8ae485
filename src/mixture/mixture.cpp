#include "mixture/mixture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/context.h"
#include "base/memory.h"
#include "base/packed.h"
#include "kernels/space.h"
#include "mixture/categorical.h"
#include "mixture/fill.h"

namespace posterity {
namespace {

/// dims times the 99.9% point of F(dims, 30), by Paulson's approximation: with a = 2 / (9 dims) and
/// b = 2 / (9 * 30), ((1 - b) u - (1 - a)) / sqrt(b u^2 + a) is normal for u the cube root of F.
double outlier_distance(int dims) {
  constexpr double z2 = 3.0902 * 3.0902;
  constexpr double b = 2.0 / (9 * 30);
  const double a = 2.0 / (9 * std::max(dims, 1));
  const double square = (1 - b) * (1 - b) - z2 * b;
  const double half = (1 - a) * (1 - b);
  const double u = (half + std::sqrt(half * half - square * ((1 - a) * (1 - a) - z2 * a))) / square;
  return std::max(dims, 1) * u * u * u;
}

}  // namespace

void check_finite(MatrixView points) {
  const std::span<const double> cells(points.data(), points.rows() * points.cols());
  if (all_within(cells, std::numeric_limits<double>::max())) return;
  const Index at =
      std::ranges::find_if(cells, [](double x) { return std::isinf(x); }) - cells.begin();
  if (at == std::ssize(cells)) return;
  throw InputError(
      fmt::format("Row {}, column {} (counted from 0) is infinite. Correct it, or mark "
                  "it as missing with NaN.",
                  at / points.cols(), at % points.cols()));
}

void check_answer_size(Index rows, Index clusters) {
  constexpr Index most = 2'000'000'000;  // 16 GB.
  if (rows * clusters <= most) return;
  throw InputError(
      fmt::format("{} rows in {} clusters have more than the limit of {} probabilities. Cluster a "
                  "sample, and assign the rest in parts.",
                  rows, clusters, most));
}

void score_table(const FittedMixture& mixture, MatrixView points, Scoring scoring,
                 const std::function<void(const ScoredBlock&)>& take) {
  const int dims = mixture.space.dims();
  const auto count = std::ssize(mixture.components);
  Matrix roots(count, packed_size(dims));
  std::vector<StudentView> students;
  for (Index s = 0; s < count; ++s) {
    const Component& c = mixture.components[s];
    double* root = roots.row(s).data();
    // The weight is raised in advance, so that sharpening the score leaves it as it was.
    students.push_back({c.mean.data(), c.scale.data(), root, cholesky(c.scale.data(), dims, root),
                        c.dof,
                        std::max(std::pow(c.weight, 1 / mixture.inverse_temperature), 1e-300)});
  }
  std::vector<double> limits(dims + 1);
  for (int seen = 0; seen <= dims; ++seen) limits[seen] = outlier_distance(seen);

  const LevelPrior level_prior(mixture.space.discrete);
  std::vector<LevelPredictive> predictives;
  predictives.reserve(count);
  for (const Component& c : mixture.components) {
    predictives.push_back(fixed_predictive(level_prior, c.levels));
  }

  constexpr Index block_cells = 1 << 18;
  const Index block_rows = std::clamp<Index>(padded(block_cells / points.cols()), row_block, 512);
  const auto score_block = [&](Index index) {
    ScoredBlock block{
        .rows = std::vector<Index>(std::min(block_rows, points.rows() - index * block_rows))};
    std::iota(block.rows.begin(), block.rows.end(), index * block_rows);
    const MatrixView cells(points.row(block.rows[0]).data(), std::ssize(block.rows), points.cols());
    const bool is_complete = !has_gap(cells);
    if (!is_complete) complete_rows_first(mixture.space, points, block.rows);
    Matrix values;
    Rows rows;
    if (is_complete && !mixture.space.projection) {
      rows = embed_complete(mixture.space, cells);
    } else {
      values = standardise(mixture.space, points, block.rows);
      shape_columns(mixture.space, values);
      rows = embed(mixture.space, values);
    }
    const bool shares = scoring == Scoring::with_shares;
    const LevelRows levels =
        shares ? read_levels(mixture.space.discrete, points, block.rows) : LevelRows();

    if (shares) block.shares = Matrix(count, rows.stride());
    block.remoteness.assign(rows.count, HUGE_VAL);
    std::vector<double> distances(rows.stride());
    for (Index s = 0; s < count; ++s) {
      double* scores = shares ? block.shares.row(s).data() : nullptr;
      score_rows(rows, students[s], distances.data(), scores);
      add_level_scores(levels, predictives[s], nullptr, scores);
      for (Index i = 0; i < rows.count; ++i) {
        block.remoteness[i] = std::min(block.remoteness[i], distances[i]);
      }
    }
    if (shares) share_rows(block.shares, mixture.inverse_temperature);
    const Index exact = std::min(rows.exact, rows.count);
    const double exact_limit = limits[dims];
    for (Index i = 0; i < exact; ++i) block.remoteness[i] /= exact_limit;
    for (Index i = exact; i < rows.count; ++i) {
      block.remoteness[i] /= limits[static_cast<int>(rows.seen[i - exact])];
    }
    if (mixture.space.projection) {
      const std::vector<double> misses = largest_misses(*mixture.space.projection, values, rows);
      for (Index i = 0; i < rows.count; ++i) {
        block.remoteness[i] = std::max(
            block.remoteness[i], std::pow(misses[i] / mixture.space.projection->miss_limit, 2));
      }
    }
    take(block);
  };
  parallel_for((points.rows() + block_rows - 1) / block_rows,
               points.rows() > 8 * block_rows ? Context::threads() : 1, score_block);
}

Assignment assign_rows(const FittedMixture& mixture, MatrixView points) {
  const Index clusters = mixture.membership.cols();
  check_answer_size(points.rows(), clusters);
  make_room_for(points.rows() * clusters * sizeof(double));
  Assignment result{std::vector<int>(points.rows()), Matrix(points.rows(), clusters),
                    std::vector<std::uint8_t>(points.rows())};
  score_table(mixture, points, Scoring::with_shares, [&](const ScoredBlock& block) {
    Matrix totals(clusters, block.shares.cols());
    for (Index c = 0; c < clusters; ++c) {
      for (Index s = 0; s < block.shares.rows(); ++s) {
        const double membership = mixture.membership(s, c);
        if (membership == 0) continue;
        for (Index i = 0; i < totals.cols(); ++i) totals(c, i) += membership * block.shares(s, i);
      }
    }
    const Index size = std::ssize(block.rows);
    std::vector<double> sums(size);
    for (Index c = 0; c < clusters; ++c) {
      for (Index i = 0; i < size; ++i) sums[i] += totals(c, i);
    }
    for (Index c = 0; c < clusters; ++c) {
      for (Index i = 0; i < size; ++i) totals(c, i) /= sums[i];
    }
    for (Index i = 0; i < size; ++i) {
      double* row = result.responsibilities.row(block.rows[i]).data();
      double best = 0;
      int label = 0;
      for (int c = 0; c < clusters; ++c) {  // Without a branch, which would be a guess every time.
        const double share = row[c] = totals(c, i);
        label += static_cast<int>(share > best) * (c - label);
        best = std::max(best, share);
      }
      result.labels[block.rows[i]] = label;
      result.outliers[block.rows[i]] = block.remoteness[i] > 1 ? 1 : 0;
    }
  });
  return result;
}

ClusterFit FittedMixture::into_fit() && {
  ClusterFit fit;
  fit.mixture_ = std::make_shared<const FittedMixture>(std::move(*this));
  return fit;
}

const FittedMixture& FittedMixture::of(const ClusterFit& fit) {
  if (!fit.mixture_) throw InputError("This fit is empty. Take one from the result of cluster().");
  return *fit.mixture_;
}

int ClusterFit::num_clusters() const {
  return mixture_ ? static_cast<int>(mixture_->membership.cols()) : 0;
}

int ClusterFit::num_columns() const { return mixture_ ? mixture_->columns : 0; }

std::vector<ColumnKind> ClusterFit::column_kinds() const {
  using enum ColumnKind;
  std::vector<ColumnKind> kinds(num_columns(), unused);
  if (!mixture_) return kinds;
  for (const ColumnMap& map : mixture_->space.columns)
    kinds[map.source] = map.level ? category : number;
  for (const LevelMap& map : mixture_->space.discrete) {
    kinds[map.source] = !map.ordered ? category : map.values.size() == 2 ? flag : grade;
  }
  return kinds;
}

Assignment ClusterFit::assign(MatrixView points, std::optional<int> threads,
                              const std::function<void()>& poll) const {
  const Context context(threads, poll);
  const FittedMixture& mixture = FittedMixture::of(*this);
  if (points.cols() != mixture.columns) {
    throw InputError(fmt::format("The fit has {} columns, and the new rows have {}.",
                                 mixture.columns, points.cols()));
  }
  check_finite(points);
  Assignment unfilled = assign_rows(mixture, points);
  if (mixture.fill.empty()) return unfilled;
  std::vector<double> fill = mixture.fill;
  for (const LevelMap& map : mixture.space.discrete) fill[map.source] = NAN;
  Assignment filled = assign_rows(mixture, filled_in(points, fill));
  // As in the fit, a value that was filled in does not make its row an outlier.
  filled.outliers = std::move(unfilled.outliers);
  return filled;
}

}  // namespace posterity
