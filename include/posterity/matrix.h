#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace posterity {

/// Sizes and positions. Signed, as in Eigen and NumPy.
using Index = std::ptrdiff_t;

/// A borrowed block of doubles, row after row without gaps. NaN marks a missing value.
class MatrixView {
 public:
  MatrixView() = default;
  MatrixView(const double* data, Index rows, Index cols) : data_(data), rows_(rows), cols_(cols) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] const double* data() const { return data_; }
  [[nodiscard]] double operator()(Index i, Index j) const { return data_[i * cols_ + j]; }
  [[nodiscard]] std::span<const double> row(Index i) const {
    return {data_ + i * cols_, static_cast<std::size_t>(cols_)};
  }

 private:
  const double* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
};

/// An owned block of doubles, row after row without gaps.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols, double value = 0)
      : values_(static_cast<std::size_t>(rows * cols), value), rows_(rows), cols_(cols) {}
  explicit Matrix(MatrixView view)
      : values_(view.data(), view.data() + view.rows() * view.cols()),
        rows_(view.rows()),
        cols_(view.cols()) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] double* data() { return values_.data(); }
  [[nodiscard]] const double* data() const { return values_.data(); }
  [[nodiscard]] double& operator()(Index i, Index j) { return values_[i * cols_ + j]; }
  [[nodiscard]] double operator()(Index i, Index j) const { return values_[i * cols_ + j]; }
  [[nodiscard]] std::span<double> row(Index i) {
    return {data() + i * cols_, static_cast<std::size_t>(cols_)};
  }
  [[nodiscard]] std::span<const double> row(Index i) const { return MatrixView(*this).row(i); }

  operator MatrixView() const { return {data(), rows_, cols_}; }

 private:
  std::vector<double> values_;
  Index rows_ = 0;
  Index cols_ = 0;
};

}  // namespace posterity
