#include "predict/learners/binning.h"

#include <algorithm>

#include "base/radix_sort.h"
#include "kernels/boosting.h"
#include "predict/archive.h"

namespace posterity {

Binning::Binning(const Panel& cells, Index most_bins) : cuts_(cells.rows()) {
  constexpr Index max_sorted = 50'000;
  const Index count = std::min(cells.cols(), max_sorted);
  std::vector<Keyed> sorted(count);
  for (Index j = 0; j < cells.rows(); ++j) {
    for (Index i = 0; i < count; ++i) sorted[i].key = order_key(cells[j][i]);
    sort_by_key(sorted);
    // The ends have bins of their own, where rare extremes can be told from the bulk.
    const Index size = count / (most_bins - 24) + 1;
    for (Index i = 1, last = 0; i < count && num_cuts(j) + 1 < most_bins; ++i) {
      const Index wanted = std::min({size, last + 4, (count - last) / 2 + 2});
      if (sorted[i].key == sorted[i - 1].key || i - last < wanted) continue;
      cuts_[j].push_back(static_cast<float>(
          (from_order_key(sorted[i - 1].key) + from_order_key(sorted[i].key)) / 2));
      last = i;
    }
  }
}

BinnedCells Binning::apply(const Panel& cells) const {
  const Index stride = (cells.cols() + bin_block - 1) / bin_block * bin_block;
  BinnedCells binned{cells.cols(), stride, std::vector<std::uint8_t>(stride * columns())};
  for (Index j = 0; j < columns(); ++j) {
    count_below(cuts_[j], {cells[j], static_cast<std::size_t>(cells.stride())},
                &binned.bins[j * stride]);
  }
  return binned;
}

void Binning::store(Archive& archive, Index columns) {
  archive(cuts_);
  archive.require(std::ssize(cuts_) == columns, "bins");
  for (const std::vector<float>& cuts : cuts_) archive.require(std::ssize(cuts) < max_bins, "bins");
}

}  // namespace posterity
