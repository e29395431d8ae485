#include "cluster/networks/slots/network.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "nn/overflow.h"

namespace posterity {

Floats describe_counts(std::span<const float> leader_logits, std::span<const double> earlier) {
  // The Poisson-binomial distribution of the number of leaders.
  std::vector<double> leaders(leader_logits.size() + earlier.size() + 2);
  leaders[0] = 1;
  for (std::size_t s = 0; s < leader_logits.size(); ++s) {
    const double p = 1 / (1 + std::exp(-std::clamp<double>(leader_logits[s], -12, 12)));
    for (std::size_t k = s + 1; k > 0; --k) leaders[k] += p * (leaders[k - 1] - leaders[k]);
    leaders[0] *= 1 - p;
  }
  std::vector<double> logs(leaders.size());
  for (std::size_t k = 0; k < earlier.size() + 2; ++k) logs[k] = std::log(leaders[k] + 1e-4);
  Floats features;
  features.reserve(earlier.size() * count_features);
  double fewer = 0;
  for (std::size_t k = 1; k <= earlier.size(); ++k) {
    fewer += leaders[k - 1];
    for (const double value :
         {logs[k] / 4, logs[k + 1] / 4, logs[k - 1] / 4, k > 1 ? logs[k - 2] / 4 : -2.3, leaders[k],
          leaders[k - 1], fewer, std::log(earlier[k - 1] + 1e-4) / 4, earlier[k - 1],
          static_cast<double>(k) / 8, k == 1 ? 1.0 : 0.0, k == earlier.size() ? 1.0 : 0.0}) {
      features.push_back(static_cast<float>(value));
    }
  }
  return features;
}

SlotNetwork::SlotNetwork(const SlotSettings& settings, const ParameterSource& source)
    : pair_width_(settings.pair_width),
      slot_in_(source, "slot_in", static_cast<int>(settings.slot_features.size()), settings.width),
      slot_mix_(source, "slot_mix", settings.width, settings.width),
      pair_in_(source, "pair_in", static_cast<int>(settings.pair_features.size()), pair_width_),
      pair_mix_(source, "pair_mix", pair_width_, pair_width_),
      last_{{source, "last.norm", settings.width},
            {source, "last.first", settings.width, pair_width_},
            {source, "last.second", settings.width, pair_width_}},
      slot_head_(source, "slot_head", settings.width, head::channels),
      pair_head_(source, "pair_head", pair_width_, head::channels),
      pool_(source, "pool", settings.width, pair_width_),
      count_in_(source, "count_in", pair_width_ + count_features, settings.width),
      count_head_(source, "count_head", settings.width, head::channels) {
  const int width = settings.width;
  for (int b = 0; b < settings.blocks; ++b) {
    const std::string name = "block" + std::to_string(b);
    blocks_.push_back({.join = {{source, name + ".join.norm", width},
                                {source, name + ".join.first", width, pair_width_},
                                {source, name + ".join.second", width, pair_width_}},
                       .logits = {source, name + ".logits", pair_width_, pair_width_},
                       .values = {source, name + ".values", width, pair_width_},
                       .out = {source, name + ".out", 2 * pair_width_, width},
                       .norm = {source, name + ".norm", width},
                       .widen = {source, name + ".widen", width, 2 * width},
                       .narrow = {source, name + ".narrow", 2 * width, width}});
  }
}

SlotHeads SlotNetwork::operator()(const SlotView& view) const {
  // Kept between calls, since allocating these would cost a tenth of the pass.
  thread_local struct {
    Floats state, normed, hidden, first, second, pairs, joined, logits;
  } scratch;
  auto& [state, normed, hidden, first, second, pairs, joined, logits] = scratch;
  const auto join = [&view, this](const Join& layers) {
    layers.norm.apply(scratch.state, scratch.normed);
    layers.first.apply(scratch.normed, scratch.first);
    layers.second.apply(scratch.normed, scratch.second);
    join_pairs(scratch.pairs.data(), scratch.first.data(), scratch.second.data(), view.count,
               pair_width_, scratch.joined.data());
  };

  slot_in_.apply(view.slots, hidden, Finish::relu);
  slot_mix_.apply(hidden, state);
  pair_in_.apply(view.pairs, joined, Finish::relu);
  pair_mix_.apply(joined, pairs);
  for (const Block& block : blocks_) {
    join(block.join);
    block.logits.apply(joined, logits);
    block.values.apply(normed, first);
    hidden.resize(2 * first.size());
    attend_pairs(logits.data(), joined.data(), first.data(), view.count, pair_width_,
                 hidden.data());
    block.out.apply(hidden, state, Finish::add);
    block.norm.apply(state, normed);
    block.widen.apply(normed, hidden, Finish::relu);
    block.narrow.apply(hidden, state, Finish::add);
  }
  join(last_);
  SlotHeads heads;
  slot_head_.apply(normed, heads.slots);
  pair_head_.apply(joined, heads.pairs);

  pool_.apply(normed, hidden, Finish::relu);
  Floats pooled(pair_width_);
  Floats leaders(view.count);
  for (int s = 0; s < view.count; ++s) {
    for (int c = 0; c < pair_width_; ++c) pooled[c] += hidden[s * pair_width_ + c] / 8;
    leaders[s] = heads.slots[s * head::channels + head::leader];
  }
  const Floats counts = describe_counts(leaders, view.earlier);
  first.clear();
  for (auto row = counts.begin(); row != counts.end(); row += count_features) {
    first.insert(first.end(), pooled.begin(), pooled.end());
    first.insert(first.end(), row, row + count_features);
  }
  count_in_.apply(first, hidden, Finish::relu);
  count_head_.apply(hidden, second);
  for (std::size_t k = 0; k < view.earlier.size(); ++k) {
    heads.count_logits.push_back(second[k * head::channels] + 3 * counts[k * count_features]);
  }
  for (const Floats* outputs : {&heads.slots, &heads.pairs, &heads.count_logits}) {
    refuse_overflow(*outputs);
  }
  return heads;
}

}  // namespace posterity
