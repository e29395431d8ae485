#include "train/slot_network.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "train/transformer.h"

namespace posterity {
namespace {

/// Far enough below any logit to get no weight, and finite so that gradients are.
constexpr double excluded = -1e4;

/// What the outer dimension of an example's array runs over.
enum class Over : std::uint8_t { nothing, slots, rows };

/// Stacks an array of each example, [outer][slots][channels], padding slots with `fill`.
template <class Field>
at::Tensor stack(Batch batch, Field field, Over over, std::int64_t channels = 1, float fill = 0) {
  std::int64_t most = 0;
  for (const SlotExample* example : batch) most = std::max<std::int64_t>(most, example->view.count);
  const std::int64_t outer = over == Over::nothing ? 1 : over == Over::slots ? most : example_rows;
  at::Tensor stacked = at::zeros({std::ssize(batch), outer, most, channels});
  if (fill != 0) stacked.fill_(fill);
  float* out = stacked.mutable_data_ptr<float>();
  for (const SlotExample* example : batch) {
    const Floats& values = std::invoke(field, *example);
    const std::int64_t length = example->view.count * channels;
    for (std::int64_t i = 0; i * length < std::ssize(values); ++i) {
      std::copy_n(&values[i * length], length, out + i * most * channels);
    }
    out += outer * most * channels;
  }
  if (channels == 1) stacked = stacked.squeeze(3);
  return over == Over::nothing ? stacked.squeeze(1) : stacked;
}

at::Tensor count_rows(const at::Tensor& leader_logits, Batch batch) {
  const at::Tensor logits = leader_logits.detach().contiguous();
  Floats rows;
  const float* next = logits.const_data_ptr<float>();
  for (const SlotExample* example : batch) {
    const Floats own = describe_counts({next, next + example->view.count}, example->view.earlier);
    rows.insert(rows.end(), own.begin(), own.end());
    next += logits.size(1);
  }
  return borrow(rows.data(),
                {std::ssize(batch), std::ssize(batch[0]->view.earlier), count_features})
      .clone();
}

at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& targets) {
  return at::binary_cross_entropy_with_logits(logits, targets, {}, {}, at::Reduction::None);
}

/// The cross-entropy of the rows' clusters, under the best matching to the true ones.
at::Tensor row_loss(const BatchHeads& heads, Batch batch) {
  const at::Tensor& present = heads.present;
  const at::Tensor inverse_temperature =
      ((heads.slots.select(2, head::inverse_temperature) * present).sum(1) / present.sum(1))
          .tanh()
          .exp();
  const at::Tensor scores = stack(batch, &SlotExample::scores, Over::rows, 1, excluded);
  const at::Tensor priors = stack(batch, &SlotExample::log_weights, Over::nothing).unsqueeze(1);
  const at::Tensor shares =
      ((scores - priors) * inverse_temperature.view({-1, 1, 1}) + priors).softmax(2);
  const auto rivals = [](const SlotExample& e) -> const Floats& { return e.view.rivals; };
  const at::Tensor closed = stack(batch, rivals, Over::slots).eq(0);
  const at::Tensor transfer =
      heads.pairs.select(3, head::transfer).masked_fill(closed, excluded).softmax(2);
  const at::Tensor doubt =
      heads.slots.select(2, head::doubt).sigmoid().masked_fill(closed.all(2), 0).unsqueeze(1) / 2;
  const at::Tensor moved = shares * (1 - doubt) + (shares * doubt).bmm(transfer);
  const at::Tensor right = (moved * stack(batch, &SlotExample::right, Over::rows)).sum(2);
  return -(right + 1e-6).log().mean(1).sum();
}

at::Tensor grouping_loss(const BatchHeads& heads, Batch batch) {
  const at::Tensor strays = stack(batch, &SlotExample::strays, Over::nothing);
  const at::Tensor leaders = stack(batch, &SlotExample::leaders, Over::nothing);
  const at::Tensor slot_losses = cross_entropy(heads.slots.select(2, head::stray), strays) +
                                 cross_entropy(heads.slots.select(2, head::leader), leaders);

  const at::Tensor weights = stack(batch, &SlotExample::weights, Over::nothing) * (1 - strays);
  const at::Tensor relative = weights / (weights.sum(1, true) / heads.present.sum(1, true) + 1e-6);
  const at::Tensor half = heads.pairs.select(3, head::together);
  const at::Tensor pair_losses =
      cross_entropy(half + half.transpose(1, 2), stack(batch, &SlotExample::together, Over::slots));
  const at::Tensor pair_weights = (relative.unsqueeze(1) * relative.unsqueeze(2)).triu(1) /
                                  heads.present.sum(1).sqrt().view({-1, 1, 1});

  const at::Tensor counts = at::zeros(heads.count_logits.sizes());
  for (std::int64_t b = 0; b < std::ssize(batch); ++b) {
    counts.mutable_data_ptr<float>()[b * counts.size(1) + batch[b]->count - 1] = 1;
  }
  return 0.3 * (slot_losses * heads.present).sum() + 0.7 * (pair_losses * pair_weights).sum() -
         (heads.count_logits.log_softmax(1) * counts).sum();
}

}  // namespace

BatchHeads forward(const Parameters& parameters, const SlotSettings& settings, Batch batch) {
  const auto linear = [&](const std::string& name, const at::Tensor& x) {
    return apply_linear(parameters, name, x);
  };
  const auto norm = [&](const std::string& name, const at::Tensor& x) {
    return apply_norm(parameters, name, x);
  };
  const auto slot_rows = [](const SlotExample& e) -> const Floats& { return e.view.slots; };
  const auto pair_rows = [](const SlotExample& e) -> const Floats& { return e.view.pairs; };

  BatchHeads heads{.present =
                       stack(batch, &SlotExample::weights, Over::nothing).gt(0).to(at::kFloat)};
  const at::Tensor absent = ((1 - heads.present) * excluded).unsqueeze(2);
  at::Tensor state = linear("slot_mix", linear("slot_in", stack(batch, slot_rows, Over::nothing,
                                                                std::ssize(settings.slot_features)))
                                            .relu());
  const at::Tensor pairs = linear(
      "pair_mix",
      linear("pair_in", stack(batch, pair_rows, Over::slots, std::ssize(settings.pair_features)))
          .relu());
  at::Tensor normed;
  // Pairs with a padded second slot come out as zero.
  const auto join = [&](const std::string& name) {
    normed = norm(name + ".norm", state);
    const at::Tensor second = linear(name + ".second", normed) + absent;
    return (pairs + linear(name + ".first", normed).unsqueeze(2)).add_(second.unsqueeze(1)).relu_();
  };
  for (int b = 0; b < settings.blocks; ++b) {
    const std::string name = "block" + std::to_string(b);
    const at::Tensor joined = join(name + ".join");
    const at::Tensor attention =
        (linear(name + ".logits", joined) + absent.unsqueeze(1)).softmax(2);
    const at::Tensor values = joined + linear(name + ".values", normed).unsqueeze(1);
    state =
        state + linear(name + ".out", at::cat({(attention * values).sum(2), joined.sum(2) / 8}, 2));
    state = state +
            linear(name + ".narrow", linear(name + ".widen", norm(name + ".norm", state)).relu());
  }
  heads.pairs = linear("pair_head", join("last"));
  heads.slots = linear("slot_head", normed);

  const at::Tensor pooled =
      (linear("pool", normed).relu() * heads.present.unsqueeze(2)).sum(1, true) / 8;
  const at::Tensor counts = count_rows(heads.slots.select(2, head::leader), batch);
  const at::Tensor hidden =
      linear("count_in", at::cat({pooled.expand({-1, counts.size(1), -1}), counts}, 2));
  heads.count_logits = linear("count_head", hidden.relu()).select(2, 0) + 3 * counts.select(2, 0);
  return heads;
}

at::Tensor loss(const BatchHeads& heads, Batch batch) {
  return batch[0]->scores.empty() ? grouping_loss(heads, batch) : 3 * row_loss(heads, batch);
}

}  // namespace posterity
