// Single-precision linear algebra for the closed-form fits of the tabular model. A table lies
// with its rows along the vector lanes, so what is computed for one row never depends on another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/aligned.h"
#include "posterity/matrix.h"

namespace posterity {

/// A matrix, row after row, with both sides padded to a multiple of `block`. The padding starts at
/// zero; kernels may write to it, and it never reaches a result.
class Panel {
 public:
  static constexpr Index block = 16;
  static constexpr Index whole_blocks(Index size) { return (size + block - 1) / block * block; }

  Panel() = default;
  Panel(Index rows, Index cols)
      : values_(whole_blocks(rows) * whole_blocks(cols), 0.0F), rows_(rows), cols_(cols) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] Index stride() const { return whole_blocks(cols_); }
  [[nodiscard]] float* operator[](Index row) { return values_.data() + row * stride(); }
  [[nodiscard]] const float* operator[](Index row) const { return values_.data() + row * stride(); }

  [[nodiscard]] Panel transposed() const;
  /// Rows `begin` to `end` - 1.
  [[nodiscard]] Panel slice(Index begin, Index end) const;
  [[nodiscard]] Panel pick_columns(std::span<const int> columns) const;

 private:
  AlignedFloats values_;
  Index rows_ = 0;
  Index cols_ = 0;
};

/// Which product of A and B to take, and which zeros to skip.
enum class Form : std::uint8_t {
  plain,             ///< A B.
  transposed,        ///< A' B.
  symmetric,         ///< A' B, of which only the upper triangle is wanted.
  lower,             ///< A B, where A is lower triangular.
  lower_transposed,  ///< A' B, where A is lower triangular.
  both_lower,        ///< A' B, where both are.
};

void add_product(const Panel& a, const Panel& b, Form form, Panel& sum);
[[nodiscard]] Panel product(const Panel& a, const Panel& b, Form form = Form::plain);

/// Replaces a positive definite A, of which the upper triangle is read, by the lower triangular W
/// with W' W = A^-1. A pivot that rounding has pushed below `least_pivot` is raised to it.
void invert_root(Panel& a, float least_pivot);

/// The sum of squares of each column.
[[nodiscard]] std::vector<float> column_squares(const Panel& a);
/// The sum of a[i][j] b[i][j] over each row i.
[[nodiscard]] std::vector<float> row_products(const Panel& a, const Panel& b);

/// Entry (i, j) is the squared distance from column i of `a` to column j of `b`.
[[nodiscard]] Panel squared_distances(const Panel& a, const Panel& b);

}  // namespace posterity
