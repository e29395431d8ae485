#include "cluster/search/pieces.h"

#include <algorithm>
#include <cmath>

#include "base/context.h"

namespace posterity {
namespace {

/// Ward's method is quadratic in the cells, of which this makes about 1,500 at most.
constexpr Index cells_a_table = 1000;
constexpr Index least_cell_limit = 6;
constexpr Index most_rows_in_cells = 32'000;

double squared_gap(const double* a, const double* b, int dims) {
  double sum = 0;
  for (int j = 0; j < dims; ++j) sum += (a[j] - b[j]) * (a[j] - b[j]);
  return sum;
}

Point mean_of_rows(std::span<const double* const> rows, int dims) {
  Point mean{};
  for (const double* row : rows) {
    for (int j = 0; j < dims; ++j) mean[j] += row[j];
  }
  for (int j = 0; j < dims; ++j) mean[j] /= static_cast<double>(rows.size());
  return mean;
}

Moments moments_of_rows(std::span<const double* const> rows, int dims) {
  Moments moments{.size = static_cast<double>(rows.size()), .mean = mean_of_rows(rows, dims)};
  Point gap;
  for (const double* row : rows) {
    for (int j = 0; j < dims; ++j) gap[j] = row[j] - moments.mean[j];
    add_outer(moments.scatter.data(), dims, gap.data(), 1);
  }
  return moments;
}

/// Two-means, from the plane through the mean that faces the farthest row. Returns how many rows it
/// moved to the front.
Index bisect(std::span<const double*> rows, int dims) {
  Point middle = mean_of_rows(rows, dims);
  const double* far = *std::ranges::max_element(
      rows, {}, [&](const double* row) { return squared_gap(row, middle.data(), dims); });
  Point normal;
  for (int j = 0; j < dims; ++j) normal[j] = far[j] - middle[j];
  constexpr int steps = 4;
  for (int step = 1;; ++step) {
    const auto rest = std::ranges::partition(rows, [&](const double* row) {
      double along = 0;
      for (int j = 0; j < dims; ++j) along += normal[j] * (row[j] - middle[j]);
      return along > 0;
    });
    const Index front = rest.begin() - rows.begin();
    if (front == 0 || rest.empty()) return std::ssize(rows) / 2;
    if (step == steps) return front;
    const Point first = mean_of_rows(rows.first(front), dims);
    const Point second = mean_of_rows(rows.subspan(front), dims);
    for (int j = 0; j < dims; ++j) {
      middle[j] = (first[j] + second[j]) / 2;
      normal[j] = first[j] - second[j];
    }
  }
}

struct TreeNode {
  Moments moments;
  std::array<int, 2> children = {-1, -1};
};

std::vector<TreeNode> small_cells(std::vector<const double*> rows, int dims) {
  const Index limit = std::max(least_cell_limit, std::ssize(rows) / cells_a_table);
  std::vector<TreeNode> cells;
  cells.reserve(4 * rows.size() / limit);
  for (std::vector<std::span<const double*>> open{rows}; !open.empty();) {
    const std::span<const double*> part = open.back();
    open.pop_back();
    if (std::ssize(part) <= limit) {
      cells.push_back({moments_of_rows(part, dims)});
      continue;
    }
    const Index front = bisect(part, dims);
    open.push_back(part.first(front));
    open.push_back(part.subspan(front));
  }
  return cells;
}

/// Appends the inner nodes, by following chains of nearest neighbours. The root comes last.
void join_by_ward(std::vector<TreeNode>& nodes, int dims) {
  struct Open {
    int node;
    double size;
    Point mean;
  };
  std::vector<Open> open;
  open.reserve(nodes.size());
  for (int n = 0; n < std::ssize(nodes); ++n) {
    open.push_back({n, nodes[n].moments.size, nodes[n].moments.mean});
  }
  std::vector<int> chain;
  while (open.size() > 1) {
    Context::poll();
    if (chain.empty()) chain.push_back(open.back().node);
    const Moments& last = nodes[chain.back()].moments;
    const int before = chain.size() > 1 ? chain[chain.size() - 2] : -1;
    int nearest = before;
    double least = HUGE_VAL;
    for (const Open& other : open) {
      const double cost = squared_gap(last.mean.data(), other.mean.data(), dims) *
                          (last.size * other.size / (last.size + other.size));
      if (other.node == chain.back() || cost > least) continue;
      if (cost < least || other.node == before) least = cost, nearest = other.node;
    }
    if (nearest != before) {
      chain.push_back(nearest);
      continue;
    }
    const TreeNode joined{combine(last, nodes[before].moments, dims), {chain.back(), before}};
    std::erase_if(open, [&](const Open& o) { return o.node == chain.back() || o.node == before; });
    open.push_back({static_cast<int>(nodes.size()), joined.moments.size, joined.moments.mean});
    nodes.push_back(joined);
    chain.resize(chain.size() - 2);
  }
}

/// Adds the best pieces under a node to `pieces`, and returns their log evidence. Each has a round
/// prior of its own volume, so no scale is favoured. One with too few rows for a volume takes its
/// parent's.
double best_cut(const std::vector<TreeNode>& nodes, int at, int dims, double parent_variance,
                std::vector<Moments>& pieces) {
  const TreeNode& node = nodes[at];
  const bool enough = node.moments.size >= least_piece_size;
  const double variance = enough ? mean_variance(node.moments, dims) : parent_variance;
  const double whole = log_evidence(initial_prior(Family::general, dims, variance), node.moments) -
                       (enough ? volume_price : 0);
  const std::size_t before = pieces.size();
  if (enough && node.children[0] >= 0) {
    double parts = 0;
    for (const int child : node.children) parts += best_cut(nodes, child, dims, variance, pieces);
    if (parts > whole) return parts;
    pieces.resize(before);
  }
  if (enough) pieces.push_back(node.moments);
  return whole;
}

}  // namespace

double mean_variance(const Moments& moments, int dims) {
  double trace = 0;
  for (int j = 0; j < dims; ++j) trace += moments.scatter[packed(j, j)];
  return std::max(trace / (dims * std::max(moments.size - 1, 1.0)), finest_variance);
}

std::vector<Moments> compact_pieces(MatrixView positions, int dims, std::span<const int> rows) {
  std::vector<const double*> complete;
  const Index step = std::ssize(rows) / most_rows_in_cells + 1;
  for (Index i = 0; i < std::ssize(rows); i += step) {
    const std::span<const double> row = positions.row(rows[i]).first(dims);
    if (std::ranges::none_of(row, [](double x) { return std::isnan(x); })) {
      complete.push_back(row.data());
    }
  }
  if (dims == 0 || std::ssize(complete) < least_piece_size) return {};
  std::vector<TreeNode> nodes = small_cells(std::move(complete), dims);
  join_by_ward(nodes, dims);
  std::vector<Moments> pieces;
  best_cut(nodes, static_cast<int>(nodes.size()) - 1, dims, 1, pieces);
  return pieces;
}

}  // namespace posterity
