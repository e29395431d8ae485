// Ways of reading a data set. All check that it is not empty, and that each batch is finite and
// has a target for every row.
#pragma once

#include <unordered_map>
#include <vector>

#include "posterity/posthoc/data.h"

namespace posterity::posthoc {

/// There is a row, all tensors have as many, and no value is NaN, nor in `x` infinite.
void check_inputs(const Inputs& inputs);

void for_each_batch(const Batches& data, const std::function<void(const Batch&)>& visit,
                    std::string_view stage = {}, const OnProgress& progress = {});

/// How many rows like these are taken at once.
using RunLength = std::function<std::int64_t(const Inputs&)>;

/// The same in runs of at most that many rows, for which batches are joined and split.
void for_each_run(const Batches& data, const RunLength& length,
                  const std::function<void(const Batch&)>& visit, std::string_view stage = {},
                  const OnProgress& progress = {});

/// The same batches with other targets.
[[nodiscard]] Batches with_targets(const Batches& data,
                                   const std::function<at::Tensor(const at::Tensor&)>& change);

[[nodiscard]] Batch first_batch(const Batches& data);
/// Takes a pass.
[[nodiscard]] std::int64_t count_rows(const Batches& data);
[[nodiscard]] Batch slice(const Batch& batch, std::int64_t begin, std::int64_t end);
/// In parts of at most `rows` rows.
[[nodiscard]] std::vector<Batch> split(const Batch& batch, std::int64_t rows);
[[nodiscard]] Batch join(const std::vector<Batch>& batches);

/// Copies of a row, target included, have one hash.
[[nodiscard]] std::vector<std::uint64_t> row_hashes(const Batch& batch, std::uint64_t seed = 0);

/// A random number for each row of a pass: a hash of the seed, the row's values and how often they
/// came before. The order of the rows therefore does not matter, and a loader may shuffle.
class Lots {
 public:
  explicit Lots(std::uint64_t seed) : seed_(seed) {}
  [[nodiscard]] std::vector<std::uint64_t> draw(const Batch& batch);

 private:
  std::uint64_t seed_;
  std::unordered_map<std::uint64_t, std::uint64_t> repeats_;
};

struct RowDraw {
  std::vector<Batch> groups;  ///< One for each shape that the rows have.
  std::int64_t total = 0;     ///< Rows in the data.
};

/// The `count` rows with the lowest Lots, or all if there are fewer, in one pass. `balanced` takes
/// the classes in turn.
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
