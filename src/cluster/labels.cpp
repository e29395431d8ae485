#include "cluster/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "cluster/row_blocks.h"

namespace posterity {
namespace {

bool same_record(MatrixView points, Index a, Index b) {
  return std::ranges::equal(points.row(a), points.row(b), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

/// The listed columns, with zeros for those that the matrix lacks.
Matrix pick_columns(const Matrix& shares, const std::vector<int>& columns) {
  Matrix picked(shares.rows(), std::ssize(columns));
  for (Index i = 0; i < shares.rows(); ++i) {
    for (Index c = 0; c < picked.cols(); ++c) {
      picked(i, c) = columns[c] < shares.cols() ? shares(i, columns[c]) : 0;
    }
  }
  return picked;
}

}  // namespace

std::vector<int> likeliest(MatrixView responsibilities) {
  std::vector<int> labels(responsibilities.rows());
  for (Index i = 0; i < responsibilities.rows(); ++i) {
    const std::span<const double> row = responsibilities.row(i);
    labels[i] = static_cast<int>(std::ranges::max_element(row) - row.begin());
  }
  return labels;
}

int most_probable(std::span<const double> count_posterior) {
  return 1 + static_cast<int>(std::ranges::max_element(count_posterior) - count_posterior.begin());
}

void move_mode(std::vector<double>& count_posterior, int count) {
  const int mode = most_probable(count_posterior);
  if (count == mode) return;
  if (count >= std::ssize(count_posterior)) count_posterior.resize(count + 1);
  // More clusters rule out every smaller count.
  for (int k = count > mode ? 1 : count + 1; k <= std::max(mode, count - 1); ++k) {
    count_posterior[count - 1] += std::exchange(count_posterior[k - 1], 0);
  }
}

void require_distinct_rows(MatrixView points, int count) {
  std::vector<Index> distinct;
  for (Index i = 0; i < points.rows() && std::ssize(distinct) < count; ++i) {
    if (std::ranges::none_of(distinct, [&](Index seen) { return same_record(points, seen, i); })) {
      distinct.push_back(i);
    }
  }
  if (std::ssize(distinct) < count) {
    throw InputError(
        fmt::format("{} clusters need as many distinct rows, and the table has {}. Ask "
                    "for fewer clusters.",
                    count, distinct.size()));
  }
}

int fill_empty_clusters(MatrixView points, int count, std::span<const Index> order,
                        Assignment& assignment, FittedMixture& mixture) {
  Matrix& shares = assignment.responsibilities;
  std::vector<int>& labels = assignment.labels;
  if (shares.cols() < count) {
    std::vector<int> columns(count);
    std::iota(columns.begin(), columns.end(), 0);
    shares = pick_columns(shares, columns);
    mixture.membership = pick_columns(mixture.membership, columns);
  }
  int filled = 0;
  for (int empty = 0; empty < count; ++empty) {
    if (std::ranges::find(labels, empty) != labels.end()) continue;
    std::vector<Index> first(shares.cols(), -1);
    std::vector<bool> can_give(shares.cols());
    for (Index i = 0; i < points.rows(); ++i) {
      if (first[labels[i]] < 0) first[labels[i]] = i;
      if (!same_record(points, first[labels[i]], i)) can_give[labels[i]] = true;
    }
    Index chosen = -1;
    const auto consider = [&](Index i) {
      if (can_give[labels[i]] &&
          (chosen < 0 || shares(i, empty) > shares(chosen, empty) * (1 + 1e-6))) {
        chosen = i;
      }
    };
    for (const Index i : order) consider(i);
    for (Index i = 0; i < points.rows(); ++i) consider(i);
    for (Index i = 0; i < points.rows(); ++i) {
      if (!same_record(points, chosen, i)) continue;
      std::swap(shares(i, labels[i]), shares(i, empty));
      labels[i] = empty;
    }
    ++filled;
  }
  return filled;
}

void order_clusters(Assignment& assignment, FittedMixture& mixture) {
  Matrix& shares = assignment.responsibilities;
  std::vector<Index> sizes(shares.cols());
  for (const int label : assignment.labels) ++sizes[label];
  std::vector<int> order(shares.cols());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int c) { return sizes[c]; });
  std::erase_if(order, [&](int c) { return sizes[c] == 0; });

  std::vector<int> renamed(shares.cols());
  for (int c = 0; c < std::ssize(order); ++c) renamed[order[c]] = c;
  for (int& label : assignment.labels) label = renamed[label];
  if (order.size() == sizes.size()) {  // In place, as the matrix may take gigabytes.
    for_blocks(shares.rows(), [&](Index first, Index end) {
      std::vector<double> moved(order.size());
      for (Index i = first; i < end; ++i) {
        for (Index c = 0; c < shares.cols(); ++c) moved[c] = shares(i, order[c]);
        for (Index c = 0; c < shares.cols(); ++c) shares(i, c) = moved[c];
      }
    });
  } else {
    shares = pick_columns(shares, order);
    for (Index i = 0; i < shares.rows(); ++i) {
      const double sum = std::reduce(shares.row(i).begin(), shares.row(i).end());
      for (double& share : shares.row(i)) share /= sum;
    }
  }

  // A component that belongs only to dropped clusters goes with them.
  const Matrix membership = pick_columns(mixture.membership, order);
  std::vector<Component> components;
  std::vector<double> cells;
  for (Index s = 0; s < membership.rows(); ++s) {
    if (std::ranges::max(membership.row(s)) == 0) continue;
    components.push_back(std::move(mixture.components[s]));
    cells.insert(cells.end(), membership.row(s).begin(), membership.row(s).end());
  }
  mixture.membership = Matrix(MatrixView(cells.data(), std::ssize(components), membership.cols()));
  mixture.components = std::move(components);
}

}  // namespace posterity
