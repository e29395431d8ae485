// Codes each cell as the number of its column's cuts that lie below it.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/panels.h"

namespace posterity {

class Archive;

/// Columns by rows, the rows padded as the kernels of boosting need.
struct BinnedCells {
  Index rows = 0;
  Index stride = 0;
  std::vector<std::uint8_t> bins;
};

class Binning {
 public:
  static constexpr Index max_bins = 248;

  Binning() = default;
  /// `cells` are columns by rows, and the rows are in random order.
  Binning(const Panel& cells, Index most_bins);

  [[nodiscard]] BinnedCells apply(const Panel& cells) const;
  [[nodiscard]] Index columns() const { return std::ssize(cuts_); }
  [[nodiscard]] Index num_cuts(Index column) const { return std::ssize(cuts_[column]); }

  void store(Archive& archive, Index columns);

 private:
  std::vector<std::vector<float>> cuts_;
};

}  // namespace posterity
