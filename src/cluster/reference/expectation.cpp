#include "cluster/reference/expectation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "cluster/reference/standard_table.h"

namespace posterity::engines {
namespace {

constexpr Index block_rows = 256;
using Pattern = PatternBlocks::Pattern;
using Block = PatternBlocks::Block;

void clear(Matrix& square, Index size) {
  if (square.rows() != size) square = Matrix(size, size);
  std::fill_n(square.data(), size * size, 0.0);
}

// A component as the rows of one pattern see it, with its columns in the pattern's order.
struct Marginal {
  std::vector<double> mean;
  Matrix root;          // The Cholesky factor L of the covariance; unset if no cell is missing.
  Matrix inverse_root;  // Its inverse, whose leading block whitens the observed cells.
  double constant = 0;
  Matrix sums;  // Of r y y' over the pattern's rows, for y = [1, observed cells - mean].

  void set(const Component& component, const Pattern& pattern) {
    mean.clear();
    for (const Index j : pattern.order) mean.push_back(component.mean[j]);
    double log_determinant = component.whitener.log_determinant;
    if (pattern.observed == std::ssize(mean)) {
      inverse_root = component.whitener.inverse_root;
    } else {
      select_symmetric(component.covariance, pattern.order, root);
      log_determinant = factor_in_place(root);
      for (Index a = pattern.observed; a < root.rows(); ++a) {
        log_determinant -= 2 * std::log(root(a, a));
      }
      inverse_root = root;
      invert_in_place(inverse_root);
    }
    const auto observed = static_cast<double>(pattern.observed);
    constant =
        component.log_weight - (log_determinant + observed * std::log(2 * std::numbers::pi)) / 2;
    clear(sums, std::ssize(mean) + 1);
  }

  // Extends `sums` to the missing cells. With W the inverse of L, the cell a is
  // -L(a, a) sum_b W(a, b) (cell b), over b < a, plus independent noise of variance L(a, a)^2.
  void complete_sums(Index observed) {
    for (Index a = observed; a < std::ssize(mean); ++a) {
      for (Index other = 0; other <= a + 1; ++other) {
        double sum = 0;
        for (Index b = 0; b < a; ++b) {
          sum += inverse_root(a, b) * sums(std::max(b + 1, other), std::min(b + 1, other));
        }
        sums(a + 1, other) = -root(a, a) * sum;
      }
      sums(a + 1, a + 1) += sums(0, 0) * root(a, a) * root(a, a);
    }
  }

  void add_sums_to(Moments& total, std::span<const Index> order) const {
    total.weight += sums(0, 0);
    for (Index a = 0; a < std::ssize(order); ++a) {
      total.mean[order[a]] += sums(a + 1, 0);
      for (Index b = 0; b <= a; ++b) {
        total.scatter(std::max(order[a], order[b]), std::min(order[a], order[b])) +=
            sums(a + 1, b + 1);
      }
    }
  }
};

// Turns sums about `origin` into moments about their own mean.
void recentre(Moments& sums, std::span<const double> origin) {
  const double inverse = sums.weight > 0 ? 1 / sums.weight : 0;
  for (Index a = std::ssize(origin) - 1; a >= 0; --a) {
    const double shift = sums.mean[a] * inverse;
    for (Index b = 0; b <= a; ++b) sums.scatter(a, b) -= shift * sums.mean[b];
    sums.mean[a] = origin[a] + shift;
  }
}

// Kept by each thread between calls: allocating it would take longer than a pass over a small
// table.
struct Workspace {
  std::vector<Marginal> marginals;
  std::vector<double> probabilities;
  std::vector<double> scratch;
  Index count = 0;

  void prepare(std::span<const Component> components, const Pattern& pattern) {
    count = std::ssize(components);
    marginals.resize(count);
    probabilities.resize(count * block_rows);
    scratch.resize((pattern.order.size() + 1) * block_rows);
    for (Index c = 0; c < count; ++c) marginals[c].set(components[c], pattern);
  }

  SoftmaxTotals weigh(const ColumnBlock& block, std::span<const Index> rows,
                      const LevelRows& levels, std::span<const Component> components) {
    for (Index c = 0; c < count; ++c) {
      const Marginal& marginal = marginals[c];
      gaussian_scores(block, marginal.inverse_root, marginal.mean.data(), marginal.constant,
                      scratch.data(), &probabilities[c * block.stride()]);
      for (Index i = 0; levels.columns > 0 && i < block.rows; ++i) {
        for (const Index level : levels.row(rows[i])) {
          probabilities[c * block.stride() + i] += components[c].levels.scores[2 * level];
        }
      }
    }
    return scores_to_probabilities(block, count, probabilities.data());
  }
};

ColumnBlock cells_of(const Block& block, const Pattern& pattern) {
  return {block.cells.data(), std::ssize(block.rows), pattern.observed};
}

}  // namespace

PatternBlocks::PatternBlocks(MatrixView points, LevelRows levels)
    : rows_(points.rows()), columns_(points.cols()), levels_(std::move(levels)) {
  std::map<std::pair<Index, std::vector<Index>>, std::vector<Block>> groups;
  std::pair<Index, std::vector<Index>> key;
  for (Index i = 0; i < rows_; ++i) {
    key.first = observed_first(points.row(i), key.second);
    std::vector<Block>& blocks = groups[key];
    if (blocks.empty() || std::ssize(blocks.back().rows) == block_rows) blocks.emplace_back();
    blocks.back().rows.push_back(i);
  }
  for (auto& [columns, blocks] : groups) {
    Pattern pattern{columns.second, columns.first, std::move(blocks)};
    for (Block& block : pattern.blocks) {
      const Index stride = cells_of(block, pattern).stride();
      block.cells.resize(stride * pattern.observed);
      for (Index a = 0; a < pattern.observed; ++a) {
        for (Index i = 0; i < std::ssize(block.rows); ++i) {
          block.cells[a * stride + i] = points(block.rows[i], pattern.order[a]);
        }
      }
    }
    patterns_.push_back(std::move(pattern));
  }
}

void PatternBlocks::expect(std::span<const Component> components, Expectation& result) const {
  const Index count = std::ssize(components);
  result.totals = {};
  result.moments.resize(count);
  for (Moments& moments : result.moments) {
    moments.weight = 0;
    moments.mean.assign(columns_, 0);
    clear(moments.scatter, columns_);
  }
  if (levels_.columns > 0) result.counts = Matrix(count, levels_.prior->missing() + 1);
  thread_local Workspace work;
  for (const Pattern& pattern : patterns_) {
    work.prepare(components, pattern);
    for (const Block& block : pattern.blocks) {
      const ColumnBlock cells = cells_of(block, pattern);
      const SoftmaxTotals totals = work.weigh(cells, block.rows, levels_, components);
      result.totals.log_evidence += totals.log_evidence;
      result.totals.entropy += totals.entropy;
      for (Index c = 0; c < count; ++c) {
        Marginal& marginal = work.marginals[c];
        add_weighted_products(cells, &work.probabilities[c * cells.stride()], marginal.mean.data(),
                              work.scratch.data(), marginal.sums);
        for (Index i = 0; levels_.columns > 0 && i < cells.rows; ++i) {
          for (const Index level : levels_.row(block.rows[i])) {
            result.counts(c, level) += work.probabilities[c * cells.stride() + i];
          }
        }
      }
    }
    for (Index c = 0; c < count; ++c) {
      work.marginals[c].complete_sums(pattern.observed);
      work.marginals[c].add_sums_to(result.moments[c], pattern.order);
    }
  }
  for (Index c = 0; c < count; ++c) recentre(result.moments[c], components[c].mean);
}

Matrix PatternBlocks::responsibilities(std::span<const Component> components) const {
  Matrix result(rows_, std::ssize(components));
  Workspace work;
  for (const Pattern& pattern : patterns_) {
    work.prepare(components, pattern);
    for (const Block& block : pattern.blocks) {
      const ColumnBlock cells = cells_of(block, pattern);
      work.weigh(cells, block.rows, levels_, components);
      for (Index i = 0; i < cells.rows; ++i) {
        for (Index c = 0; c < result.cols(); ++c) {
          result(block.rows[i], c) = work.probabilities[c * cells.stride() + i];
        }
      }
    }
  }
  return result;
}

}  // namespace posterity::engines
