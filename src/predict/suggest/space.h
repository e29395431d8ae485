// The ranges as a model sees them. A trial becomes a point: each number a coordinate from 0 to 1
// across its range and the trials, a category of two levels one coordinate, and a larger category
// one for each level. An input that never varies has none.
#pragma once

#include <span>
#include <vector>

#include "posterity/random.h"
#include "posterity/suggest.h"

namespace posterity::suggestion {

using Point = std::vector<double>;

/// Throws InputError unless the ranges have values, and are within the limits.
void check_ranges(std::span<const Range> ranges);
/// Throws InputError for a value that its range's kind cannot have. `noun` is what a row is called.
void check_values(std::span<const Range> ranges, MatrixView rows, std::string_view noun);

[[nodiscard]] bool contains(const Range& range, double value);
[[nodiscard]] bool contains(std::span<const Range> ranges, std::span<const double> values);

/// An input that has coordinates.
struct Dimension {
  const Range* range = nullptr;
  Index input = 0;
  Index first = 0;  ///< Its first coordinate.
  Index width = 1;
  double origin = 0;  ///< Half of the number, or of its logarithm, at coordinate 0.
  double span = 1;    ///< From there to coordinate 1.
  double low = 0;     ///< The range, as coordinates.
  double high = 1;

  [[nodiscard]] bool is_real() const { return !range->is_category() && !range->whole; }
  /// How many values may be suggested; infinite for a real number that is not held.
  [[nodiscard]] double choices() const;
  void write(double value, std::span<double> point) const;
  /// The nearest value in the range, with a real number rounded to five digits.
  [[nodiscard]] double read(std::span<const double> point) const;
  /// The value that this share of the range lies below.
  [[nodiscard]] double value_at(double share) const;
  /// The inverse, which gives the middle of a whole number's or a level's part.
  [[nodiscard]] double share_of(double value) const;
};

class Space {
 public:
  /// It borrows the ranges. They and the trials have been checked.
  Space(std::span<const Range> ranges, MatrixView trials);

  [[nodiscard]] std::span<const Range> ranges() const { return ranges_; }
  [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }
  [[nodiscard]] Index coordinates() const { return coordinates_; }
  /// How many different trials may be suggested.
  [[nodiscard]] double choices() const;

  [[nodiscard]] Point encode(std::span<const double> values) const;
  [[nodiscard]] Matrix encode(MatrixView rows) const;
  [[nodiscard]] std::vector<double> decode(std::span<const double> point) const;

  /// Evenly over the ranges.
  void draw(std::span<double> point, Random& random) const;
  /// Moves a point into the ranges, and its whole numbers to whole values.
  void settle(std::span<double> point) const;

 private:
  std::span<const Range> ranges_;
  std::vector<Dimension> dimensions_;
  Index coordinates_ = 0;
};

}  // namespace posterity::suggestion
