// Ways of reading a data set. All check that it is not empty, and that each batch is finite and
// has a target for every row.
#pragma once

#include <vector>

#include "posterity/posthoc/data.h"

namespace posterity::posthoc {

/// There is a row, all tensors have as many, and no value is NaN, nor in `x` infinite.
void check_inputs(const Inputs& inputs);

void for_each_batch(const Batches& data, const std::function<void(const Batch&)>& visit,
                    std::string_view stage = {}, const OnProgress& progress = {});

[[nodiscard]] Batch first_batch(const Batches& data);
/// Takes a pass.
[[nodiscard]] std::int64_t count_rows(const Batches& data);
[[nodiscard]] Batch slice(const Batch& batch, std::int64_t begin, std::int64_t end);
[[nodiscard]] Batch join(const std::vector<Batch>& batches);

struct RowDraw {
  Batch chosen;
  std::int64_t total = 0;  ///< Rows in the data.
};

/// `count` rows without replacement, or all if there are fewer, in one pass. The choice depends on
/// the seed and the rows' values, but not on their order, so a loader may shuffle. `balanced`
/// takes the classes in turn.
[[nodiscard]] RowDraw draw_rows(const Batches& data, std::int64_t count, std::uint64_t seed,
                                bool balanced = false);

/// Batches without end: a new pass starts when one is over.
class Cycle {
 public:
  explicit Cycle(Batches data) : data_(std::move(data)) {}
  [[nodiscard]] Batch next();

 private:
  Batches data_;
  Batches::Cursor cursor_;
};

/// Of the tensor's bytes, on any device.
[[nodiscard]] std::uint64_t hash_of(const at::Tensor& tensor);

}  // namespace posterity::posthoc
