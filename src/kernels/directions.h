// The rows of one slot as they lie along a line, in single precision. Every array over rows is
// padded to a multiple of `row_block`.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/mixture.h"

namespace posterity {

/// Points near the origin, stored dimension by dimension. The padding is zero.
class Cloud {
 public:
  Cloud() = default;
  Cloud(int dims, Index count)
      : values_(dims * padded(count)), dims_(dims), stride_(padded(count)) {}

  [[nodiscard]] int dims() const { return dims_; }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] std::span<float> operator[](int j) {
    return {values_.data() + j * stride_, static_cast<std::size_t>(stride_)};
  }
  [[nodiscard]] std::span<const float> operator[](int j) const {
    return {values_.data() + j * stride_, static_cast<std::size_t>(stride_)};
  }

 private:
  std::vector<float> values_;
  int dims_ = 0;
  Index stride_ = 0;
};

/// Writes shift + direction' x for each point.
void project_cloud(const Cloud& cloud, const double* direction, double shift, float* along);

/// One Newton step of projection pursuit, v <- E[y g(t)] - E[g'(t)] v up to a factor, where t is
/// v'y limited to `reach` either way. With `skew`, g is the square and E[g'] counts as 0; otherwise
/// it is the cube. `scratch` has the cloud's stride.
void pursuit_step(const Cloud& white, const float* weights, bool skew, double reach, float* scratch,
                  double* direction);

struct LineSums {
  double size = 0;
  double first = 0;
  double second = 0;
};

/// The weighted sums of 1, x and x^2 over the positions below `edge`.
[[nodiscard]] LineSums sum_below(std::span<const float> along, const float* weights, double edge);

/// Entry 0 counts the positions between 0 and 8, and entry k sums max(0, 1 - |x - k|). NaN is not
/// counted.
[[nodiscard]] std::array<double, 8> count_near_points(std::span<const float> along);

}  // namespace posterity
