#include "posthoc/passes.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/randperm.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/context.h"
#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

[[noreturn]] void refuse_empty() {
  throw InputError("The data have no rows. They must be readable more than once, as a list is.");
}

void check_batch(const Batch& batch) {
  check_inputs(batch.inputs);
  const at::Tensor& targets = batch.targets;
  const std::int64_t rows = targets.defined() && targets.dim() > 0 ? targets.size(0) : 0;
  if (rows != batch.inputs.rows()) {
    throw InputError(
        fmt::format("A batch has {} rows of inputs and {} of targets.", batch.inputs.rows(), rows));
  }
  require_finite(targets, "the targets");
}

Batch map(const Batch& batch, const std::function<at::Tensor(const at::Tensor&)>& change) {
  return {batch.inputs.map(change), change(batch.targets)};
}

/// The shape of a row in each tensor.
std::vector<std::vector<std::int64_t>> layout_of(const Batch& batch) {
  std::vector shapes{batch.inputs.x.sizes().slice(1).vec(), batch.targets.sizes().slice(1).vec()};
  for (const auto& [name, tensor] : batch.inputs.extra) {
    shapes.push_back(tensor.sizes().slice(1).vec());
  }
  return shapes;
}

std::uint64_t hash_of_bytes(const char* bytes, std::size_t size, std::uint64_t hash) {
  for (std::size_t at = 0; at < size; at += sizeof hash) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes + at, std::min(sizeof word, size - at));
    hash = scramble(hash + word + 1);
  }
  return hash;
}

/// Mixes each row of `tensor` into its entry of `hashes`.
void hash_rows(const at::Tensor& tensor, std::vector<std::uint64_t>& hashes) {
  const at::Tensor plain = tensor.cpu().contiguous();
  const std::size_t size = plain.nbytes() / hashes.size();
  const auto* bytes = static_cast<const char*>(plain.const_data_ptr());
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    hashes[row] = hash_of_bytes(bytes + row * size, size, hashes[row]);
  }
}

}  // namespace

Inputs Inputs::map(const std::function<at::Tensor(const at::Tensor&)>& change) const {
  Inputs changed = *this;
  changed.x = change(x);
  for (auto& [name, tensor] : changed.extra) tensor = change(tensor);
  return changed;
}

Inputs Inputs::slice(std::int64_t begin, std::int64_t end) const {
  if (begin == 0 && end >= rows()) return *this;
  return map([&](const at::Tensor& tensor) { return tensor.slice(0, begin, end); });
}

void check_inputs(const Inputs& inputs) {
  if (!inputs.x.defined() || inputs.x.dim() == 0 || inputs.rows() == 0) {
    throw InputError("The inputs have no rows.");
  }
  require_finite(inputs.x, "the inputs");
  for (const auto& [name, tensor] : inputs.extra) {
    if (tensor.dim() == 0 || tensor.size(0) != inputs.rows()) {
      throw InputError(
          fmt::format("The input \"{}\" must have {} rows, like the rest.", name, inputs.rows()));
    }
    if (tensor.isnan().any().item<bool>()) {
      throw InputError(fmt::format("Found NaN in the input \"{}\".", name));
    }
  }
}

Batches batches_of(const Inputs& inputs, const at::Tensor& targets, std::int64_t batch_size,
                   std::optional<std::uint64_t> shuffle) {
  require_positive(batch_size, "batch_size");
  const Batch all{inputs, targets};
  check_batch(all);
  const std::int64_t rows = inputs.rows();
  const auto generator = shuffle ? std::optional(generator_from(*shuffle)) : std::nullopt;
  const auto start = [=]() -> Batches::Cursor {
    const at::Tensor order = generator ? at::randperm(rows, generator) : at::Tensor();
    return [=, end = std::int64_t{0}]() mutable -> std::optional<Batch> {
      if (end >= rows) return std::nullopt;
      const std::int64_t begin = std::exchange(end, end + batch_size);
      if (!order.defined()) return slice(all, begin, end);
      return map(all, [&](const at::Tensor& tensor) {
        return tensor.index_select(0, order.slice(0, begin, end).to(tensor.device()));
      });
    };
  };
  return {start, (rows + batch_size - 1) / batch_size};
}

void for_each_batch(const Batches& data, const std::function<void(const Batch&)>& visit,
                    std::string_view stage, const OnProgress& progress) {
  const Batches::Cursor next = data.start();
  std::int64_t step = 0;
  while (const std::optional<Batch> batch = next()) {
    Context::poll();
    check_batch(*batch);
    visit(*batch);
    ++step;
    if (progress) progress({stage, step, data.count});
  }
  if (step == 0) refuse_empty();
}

void for_each_run(const Batches& data, const RunLength& length,
                  const std::function<void(const Batch&)>& visit, std::string_view stage,
                  const OnProgress& progress) {
  std::vector<Batch> waiting;
  std::int64_t waiting_rows = 0;
  const auto flush = [&] {
    if (waiting_rows > 0) visit(join(std::exchange(waiting, {})));
    waiting_rows = 0;
  };
  const auto take = [&](const Batch& batch) {
    const std::int64_t rows = length(batch.inputs);
    for (const Batch& view : split(batch, rows)) {
      // A copy, since a loader may fill the same memory again.
      const Batch part =
          map(view, [](const at::Tensor& tensor) { return tensor.detach().clone(); });
      if (waiting_rows + part.inputs.rows() > rows) flush();
      if (waiting_rows > 0 && layout_of(part) != layout_of(waiting[0])) flush();
      waiting.push_back(part);
      waiting_rows += part.inputs.rows();
    }
  };
  for_each_batch(data, take, stage, progress);
  flush();
}

Batches with_targets(const Batches& data,
                     const std::function<at::Tensor(const at::Tensor&)>& change) {
  const auto start = [=]() -> Batches::Cursor {
    return [change, next = data.start()] {
      std::optional<Batch> batch = next();
      if (batch) batch->targets = change(batch->targets);
      return batch;
    };
  };
  return {start, data.count};
}

Batch first_batch(const Batches& data) { return Cycle(data).next(); }

std::int64_t count_rows(const Batches& data) {
  std::int64_t rows = 0;
  for_each_batch(data, [&](const Batch& batch) { rows += batch.inputs.rows(); });
  return rows;
}

Batch slice(const Batch& batch, std::int64_t begin, std::int64_t end) {
  return {batch.inputs.slice(begin, end), batch.targets.slice(0, begin, end)};
}

std::vector<Batch> split(const Batch& batch, std::int64_t rows) {
  std::vector<Batch> parts;
  for (std::int64_t begin = 0; begin < batch.inputs.rows(); begin += rows) {
    parts.push_back(slice(batch, begin, begin + rows));
  }
  return parts;
}

Batch join(const std::vector<Batch>& batches) {
  const auto column = [&](const auto& pick) {
    std::vector<at::Tensor> parts;
    for (const Batch& batch : batches) {
      parts.push_back(pick(batch));
      if (parts.back().sizes().slice(1) != parts.front().sizes().slice(1)) {
        throw InputError(
            "This kernel needs rows of one shape. Pad every batch to one length, or leave the "
            "kernel unset.");
      }
    }
    return at::cat(parts);
  };
  Batch all = batches.at(0);
  all.inputs.x = column([](const Batch& batch) { return batch.inputs.x; });
  all.targets = column([](const Batch& batch) { return batch.targets; });
  for (auto& entry : all.inputs.extra) {
    entry.second = column([&](const Batch& batch) { return batch.inputs.extra.at(entry.first); });
  }
  return all;
}

std::vector<std::uint64_t> row_hashes(const Batch& batch, std::uint64_t seed) {
  std::vector<std::uint64_t> hashes(batch.inputs.rows(), scramble(seed));
  hash_rows(batch.inputs.x, hashes);
  for (const auto& [name, tensor] : batch.inputs.extra) hash_rows(tensor, hashes);
  hash_rows(batch.targets, hashes);
  return hashes;
}

std::vector<std::uint64_t> Lots::draw(const Batch& batch) {
  // Without further inputs, so that a table with a network's outputs is drawn as its rows alone
  // are.
  std::vector<std::uint64_t> lots = row_hashes({batch.inputs.x, batch.targets}, seed_);
  for (std::uint64_t& lot : lots) lot = scramble(lot + repeats_[lot]++);
  return lots;
}

RowDraw draw_rows(const Batches& data, std::int64_t count, std::uint64_t seed, bool balanced) {
  std::map<std::int64_t, std::map<std::uint64_t, Batch>> classes;
  Lots lottery(seed);
  std::int64_t total = 0;
  for_each_batch(data, [&](const Batch& batch) {
    const std::int64_t rows = batch.inputs.rows();
    const std::vector<std::uint64_t> lots = lottery.draw(batch);
    at::Tensor labels = batch.targets.reshape({rows, -1}).to(at::kCPU, at::kLong);
    labels = (labels.size(1) == 1 ? labels.flatten() : labels.argmax(1)).contiguous();
    for (std::int64_t row = 0; row < rows; ++row) {
      auto& held = classes[balanced ? labels.const_data_ptr<std::int64_t>()[row] : 0];
      const std::uint64_t lot = lots[row];
      if (std::ssize(held) >= count) {
        if (held.empty() || lot > held.rbegin()->first) continue;
        held.erase(std::prev(held.end()));
      }
      held[lot] = map(batch, [&](const at::Tensor& tensor) {
        return tensor.detach().slice(0, row, row + 1).clone();
      });
    }
    total += rows;
  });
  std::map<std::vector<std::vector<std::int64_t>>, std::vector<Batch>> by_layout;
  for (std::int64_t wanted = std::min(count, total); wanted > 0;) {
    for (auto& [label, held] : classes) {
      if (held.empty() || wanted == 0) continue;
      const Batch row = std::move(held.extract(held.begin()).mapped());
      by_layout[layout_of(row)].push_back(row);
      --wanted;
    }
  }
  RowDraw drawn{.total = total};
  for (const auto& [layout, rows] : by_layout) drawn.groups.push_back(join(rows));
  return drawn;
}

Batch Cycle::next() {
  std::optional<Batch> batch = cursor_ ? cursor_() : std::nullopt;
  if (!batch) {
    cursor_ = data_.start();
    batch = cursor_();
  }
  if (!batch) refuse_empty();
  check_batch(*batch);
  return *std::move(batch);
}

std::uint64_t hash_of(const at::Tensor& tensor) {
  std::vector<std::uint64_t> hash{0};
  hash_rows(tensor, hash);
  return hash[0];
}

}  // namespace posterity::posthoc
