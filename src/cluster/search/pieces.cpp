#include "cluster/search/pieces.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/context.h"
#include "kernels/space.h"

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
  const double* far = rows[0];
  double most = 0;
  for (const double* row : rows) {
    if (const double gap = squared_gap(row, middle.data(), dims); gap > most) most = gap, far = row;
  }
  Point normal;
  for (int j = 0; j < dims; ++j) normal[j] = far[j] - middle[j];
  constexpr int steps = 4;
  for (int step = 1;; ++step) {
    Index front = 0;
    for (const double*& row : rows) {  // Without a branch, which would be a guess every time.
      double along = 0;
      for (int j = 0; j < dims; ++j) along += normal[j] * (row[j] - middle[j]);
      std::swap(row, rows[front]);
      front += along > 0 ? 1 : 0;
    }
    if (front == 0 || front == std::ssize(rows)) return std::ssize(rows) / 2;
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

using Part = std::span<const double*>;

/// Halves the rows, and the halves, until no part has more than `limit`.
[[gnu::flatten]] std::vector<Part> halve_down_to(Part rows, int dims, Index limit) {
  std::vector<Part> parts;
  for (std::vector<Part> open{rows}; !open.empty();) {
    const Part part = open.back();
    open.pop_back();
    if (std::ssize(part) <= limit) {
      parts.push_back(part);
      continue;
    }
    const Index front = unrolled(dims, [&](int d) { return bisect(part, d); });
    open.push_back(part.first(front));
    open.push_back(part.subspan(front));
  }
  return parts;
}

std::vector<TreeNode> small_cells(std::vector<const double*> rows, int dims) {
  const Index limit = std::max(least_cell_limit, std::ssize(rows) / cells_a_table);
  constexpr Index rows_worth_a_thread = 10'000;
  const std::vector<Part> large = halve_down_to(rows, dims, rows_worth_a_thread);
  std::vector<std::vector<Part>> small(large.size());
  parallel_for(std::ssize(large),
               [&](Index k) { small[k] = halve_down_to(large[k], dims, limit); });
  std::vector<TreeNode> cells;
  cells.reserve(4 * rows.size() / limit);
  for (const std::vector<Part>& parts : small) {
    for (const Part part : parts) cells.push_back({moments_of_rows(part, dims)});
  }
  return cells;
}

/// The nodes that have no parent yet, by columns.
class OpenNodes {
 public:
  OpenNodes(int dims, Index leaves) : places_(2 * leaves), means_(dims, padded(leaves)) {}

  [[nodiscard]] const std::vector<int>& nodes() const { return nodes_; }

  void add(int node, const Moments& moments) {
    const Index at = places_[node] = std::ssize(nodes_);
    for (Index j = 0; j < means_.rows(); ++j) means_(j, at) = moments.mean[j];
    smallest_ = std::min(smallest_, moments.size);
    nodes_.push_back(node);
    sizes_.push_back(moments.size);
  }

  void remove(int node) {
    const Index at = places_[nodes_.back()] = places_[node];
    for (Index j = 0; j < means_.rows(); ++j) means_(j, at) = means_(j, std::ssize(nodes_) - 1);
    nodes_[at] = nodes_.back();
    sizes_[at] = sizes_.back();
    nodes_.pop_back();
    sizes_.pop_back();
  }

  /// The other node whose union with `node` adds the least to the sum of squares. `favourite`,
  /// which may be -1, wins a tie.
  [[nodiscard]] int nearest(int node, int favourite) const {
    const Index at = places_[node];
    const double size = sizes_[at];
    int best = favourite;
    double least = HUGE_VAL;
    double reach = HUGE_VAL;  // Not even the smallest node wins from beyond this squared distance.
    std::array<double, row_block> squares;
    for (Index first = 0; (first = next_near_block(means_, at, first, std::ssize(nodes_), reach,
                                                   squares.data())) < std::ssize(nodes_);
         first += row_block) {
      for (Index n = first; n < std::min(first + row_block, std::ssize(nodes_)); ++n) {
        const double cost = squares[n - first] * (size * sizes_[n] / (size + sizes_[n]));
        if (n == at || cost > least) continue;
        if (cost < least || nodes_[n] == favourite) least = cost, best = nodes_[n];
      }
      reach = least * (1 / smallest_ + 1 / size) * (1 + 1e-9);
    }
    return best;
  }

 private:
  std::vector<int> nodes_;
  std::vector<Index> places_;  ///< Of each node, among the open ones.
  std::vector<double> sizes_;
  double smallest_ = HUGE_VAL;
  Matrix means_;
};

/// Appends the inner nodes, by following chains of nearest neighbours. The root comes last.
void join_by_ward(std::vector<TreeNode>& nodes, int dims) {
  OpenNodes open(dims, std::ssize(nodes));
  for (int n = 0; n < std::ssize(nodes); ++n) open.add(n, nodes[n].moments);
  std::vector<int> chain;
  while (open.nodes().size() > 1) {
    Context::poll();
    if (chain.empty()) chain.push_back(open.nodes().back());
    const int last = chain.back();
    const int before = chain.size() > 1 ? chain[chain.size() - 2] : -1;
    if (const int nearest = open.nearest(last, before); nearest != before) {
      chain.push_back(nearest);
      continue;
    }
    nodes.push_back({combine(nodes[last].moments, nodes[before].moments, dims), {last, before}});
    open.remove(last);
    open.remove(before);
    open.add(static_cast<int>(nodes.size()) - 1, nodes.back().moments);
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
