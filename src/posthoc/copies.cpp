#include "posthoc/copies.h"

#include <ATen/ops/tensor.h>

#include <unordered_set>

#include "base/context.h"

namespace posterity::posthoc {
namespace {

Batches without_copies(const Batches& data) {
  const auto start = [=]() -> Batches::Cursor {
    return [seen = std::unordered_set<std::uint64_t>(),
            next = data.start()]() mutable -> std::optional<Batch> {
      while (const std::optional<Batch> batch = next()) {
        const std::vector<std::uint64_t> hashes = row_hashes(*batch);
        std::vector<std::int64_t> fresh;
        for (std::int64_t row = 0; row < std::ssize(hashes); ++row) {
          if (seen.insert(hashes[row]).second) fresh.push_back(row);
        }
        if (fresh.empty()) continue;
        const auto pick = [rows = at::tensor(fresh, at::kLong)](const at::Tensor& tensor) {
          return tensor.index_select(0, rows.to(tensor.device()));
        };
        return Batch{batch->inputs.map(pick), pick(batch->targets)};
      }
      return std::nullopt;
    };
  };
  return {start, data.count};
}

/// Whether some of these distinct rows would have a twin, were their cells drawn independently.
bool may_repeat_by_chance(const Batch& distinct) {
  constexpr double rare_twins = 0.02;
  const std::int64_t rows = distinct.inputs.rows();
  if (rows < 2) return false;
  std::vector<at::Tensor> tensors{distinct.targets, distinct.inputs.x};
  for (const auto& [name, tensor] : distinct.inputs.extra) tensors.push_back(tensor);
  auto twins = static_cast<double>(rows - 1);  // That a row may expect.
  for (const at::Tensor& tensor : tensors) {
    const at::Tensor cells = tensor.reshape({rows, -1}).to(at::kCPU, at::kDouble);
    const auto cell = cells.accessor<double, 2>();
    for (std::int64_t column = 0; column < cells.size(1) && twins > rare_twins; ++column) {
      std::unordered_map<double, double> counts;
      double equal_pairs = 0;
      for (std::int64_t row = 0; row < rows; ++row) equal_pairs += counts[cell[row][column]]++;
      twins *= 2 * equal_pairs / static_cast<double>(rows * (rows - 1));
    }
  }
  return twins > rare_twins;
}

}  // namespace

std::optional<DistinctRows> distinct_rows(const Batches& data, std::int64_t most) {
  std::unordered_set<std::uint64_t> seen;
  std::int64_t all = 0;
  const Batches::Cursor next = data.start();
  while (const std::optional<Batch> batch = next()) {
    Context::poll();
    for (const std::uint64_t hash : row_hashes(*batch)) seen.insert(hash);
    if (std::ssize(seen) > most) return std::nullopt;
    all += batch->inputs.rows();
  }
  if (std::ssize(seen) < all) {
    constexpr std::int64_t telling_rows = 1024;
    const Batches once = without_copies(data);
    if (!may_repeat_by_chance(draw_rows(once, telling_rows, 0).groups.at(0)))
      return DistinctRows{once, std::ssize(seen), all};
  }
  if (all > most) return std::nullopt;
  return DistinctRows{data, all, all};
}

}  // namespace posterity::posthoc
