#pragma once

#include <gtest/gtest.h>

#include <cmath>

namespace posterity {

/// The mean of independent values.
class Average {
 public:
  void add(double value) {
    count_ += 1;
    sum_ += value;
    squares_ += value * value;
  }

  [[nodiscard]] double mean() const { return sum_ / count_; }

  /// At four standard errors, a correct value fails about one seed in 15,000.
  [[nodiscard]] testing::AssertionResult agrees_with(double expected) const {
    const double error = std::sqrt((squares_ / count_ - mean() * mean()) / (count_ - 1));
    if (std::abs(mean() - expected) <= 4 * error) return testing::AssertionSuccess();
    return testing::AssertionFailure() << mean() << " +- " << error << " is not " << expected;
  }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace posterity
