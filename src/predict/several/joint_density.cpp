#include "predict/several/joint_density.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "predict/rows.h"
#include "predict/several/relevance.h"

namespace posterity {
namespace {

/// Each chain is judged on a fold of its own. Few rows make chains cheap, and need them all judged.
struct ChainPlan {
  Index folds;
  Index chains;

  explicit ChainPlan(Index rows)
      : folds(rows < 1000 ? 6 : std::max<Index>(10, rows / 3000)),
        chains(std::clamp<Index>(9000 / rows, 2, std::min<Index>(folds, 6))) {}
};

/// The shares under which the held rows are most probable, by EM: stacking (Yao and others, 2018).
/// The normal member starts with some rows to its credit, so that the others need evidence.
std::vector<double> stacked_shares(Matrix logs, std::span<const double> weights) {
  constexpr double normal_credit = 3;
  constexpr int iterations = 200;
  for (Index i = 0; i < logs.rows(); ++i) {
    const double top = std::ranges::max(logs.row(i));
    for (double& x : logs.row(i)) x = std::exp(x - top) > 1e-30 ? std::exp(x - top) : 1e-30;
  }
  std::vector<double> shares(logs.cols(), 1);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    std::vector<double> rows(logs.cols(), 1e-9);
    rows[TargetChain::normal_member] = normal_credit;
    for (Index i = 0; i < logs.rows(); ++i) {
      const double each =
          weights[i] / std::inner_product(shares.begin(), shares.end(), logs.row(i).begin(), 0.0);
      for (Index m = 0; m < logs.cols(); ++m) rows[m] += each * shares[m] * logs(i, m);
    }
    shares = std::move(rows);
  }
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace

Shuffled::Shuffled(const JointData& known, Index folds, Random random)
    : order(all_positions(known.targets.rows())) {
  const Index rows = std::ssize(order);
  const std::uint64_t salt = random.bits();
  std::vector<std::uint64_t> keys(rows);
  for (Index i = 0; i < rows; ++i) {
    keys[i] = scramble(scramble(salt + hash_of_cells(known.inputs.row(i))) +
                       hash_of_cells(known.targets.row(i)));
  }
  std::ranges::stable_sort(order, {}, [&](Index i) { return keys[i]; });
  const auto is_copy = [&](Index at) { return keys[order[at]] == keys[order[at - 1]]; };
  Index copies = 0;
  for (Index at = 1; at < rows; ++at) copies += is_copy(at) ? 1 : 0;
  // Where every column has few values, equal rows are separate draws.
  const auto has_few_values = [&](MatrixView cells) {
    for (Index j = 0; j < cells.cols(); ++j) {
      std::vector<std::uint64_t> column(rows);
      for (Index i = 0; i < rows; ++i) column[i] = hash_of_cells(cells.row(i).subspan(j, 1));
      std::ranges::sort(column);
      if (2 * (rows - std::ssize(std::ranges::unique(column))) > rows - copies) return false;
    }
    return true;
  };
  const bool are_draws =
      copies > 0 && (rows - copies < 3 * folds ||
                     (has_few_values(known.inputs) && has_few_values(known.targets)));
  if (are_draws) random.shuffle(std::span(order));
  for (Index fold = 0; fold <= folds; ++fold) {
    Index start = fold * rows / folds;
    // A fold's edge moves past copies, but not as far as the next edge.
    const Index limit = std::min(rows, (fold + 1) * rows / folds - 1);
    while (!are_draws && start > 0 && start < limit && is_copy(start)) ++start;
    starts.push_back(start);
  }
}

JointDensity::JointDensity(const JointData& known, std::span<const Index> absent,
                           const Random& random)
    : constants_(known.targets.row(0).begin(), known.targets.row(0).end()) {
  const Index count = known.targets.rows();
  std::vector<TargetBounds> bounds;
  for (Index k = 0; k < known.targets.cols(); ++k) {
    std::vector<double> values = column_cells(known.targets, k);
    if (std::ranges::count(values, values[0]) == count) continue;
    varying_.push_back(k);
    const BoundedScale& scale = scales_.emplace_back(std::move(values));
    bounds.push_back({scale.low(), scale.high()});
  }
  if (varying_.empty()) return;

  const ChainPlan plan(count);
  const Shuffled shuffled(known, plan.folds, random.split(0));
  const std::vector<InputFeature> all = input_features(known, absent);
  ScaledRows rows{feature_values(all, take_rows(known.inputs, shuffled.order)),
                  Matrix(count, std::ssize(varying_)), std::vector<double>(count, 1)};
  Random levels = random.split(1);
  for (Index at = 0; const Index i : shuffled.order) {
    for (Index k = 0; k < rows.targets.cols(); ++k)
      rows.targets(at, k) = scales_[k](known.targets(i, varying_[k]), levels);
    if (!known.weights.empty()) rows.weights[at] = known.weights[i];
    ++at;
  }
  // A rare level shows little on its own, so a category's levels stay or go together.
  std::vector<Index> relevant = relevant_features(rows);
  std::vector<bool> has_level(known.inputs.cols());
  const auto is_level = [&](Index f) { return all[f].kind == InputFeature::Kind::level; };
  for (const Index f : relevant) has_level[all[f].input] = has_level[all[f].input] || is_level(f);
  std::erase_if(relevant, is_level);
  for (Index f = 0; f < std::ssize(all); ++f) {
    if (is_level(f) && has_level[all[f].input]) relevant.push_back(f);
  }
  std::ranges::sort(relevant);
  for (const Index f : relevant) features_.push_back(all[f]);
  rows.features = take_columns(rows.features, relevant);

  std::vector<std::vector<Index>> held(plan.chains);
  for (Index c = 0; c < plan.chains; ++c) {
    held[c].resize(shuffled.starts[c + 1] - shuffled.starts[c]);
    std::iota(held[c].begin(), held[c].end(), shuffled.starts[c]);
  }
  std::vector<Matrix> logs;
  chains_ = TargetChain::fit(rows, bounds, held, random.split(2), logs);
  shares_ = Matrix(std::ssize(logs), logs[0].cols());
  for (Index k = 0; k < shares_.rows(); ++k) {
    std::ranges::copy(stacked_shares(logs[k], rows.weights), shares_.row(k).begin());
  }
}

Matrix JointDensity::draw_scaled(const TargetChain& chain, MatrixView features,
                                 std::span<Random> streams) const {
  const Index count = std::ssize(streams);
  ChainRows rows{features, Matrix(count, shares_.rows()), Matrix(count, shares_.rows())};
  std::vector<Index> members(count);
  for (Index k = 0; k < shares_.rows(); ++k) {
    for (Index i = 0; i < count; ++i) members[i] = streams[i].categorical(shares_.row(k));
    chain.draw(k, {scales_[k].low(), scales_[k].high()}, members, streams, rows);
    // The later targets must see this one as they saw it in the known rows.
    for (Index i = 0; i < count && scales_[k].has_intervals(); ++i)
      rows.targets(i, k) = scales_[k](scales_[k].inverse(rows.targets(i, k)), streams[i]);
  }
  return std::move(rows.targets);
}

Matrix JointDensity::draw(std::span<const double> inputs, Index count, const Random& random) const {
  constexpr Index part_draws = 4096;
  const Matrix features = feature_values(features_, {inputs.data(), 1, std::ssize(inputs)});
  Matrix draws(count, std::ssize(constants_));
  for (Index i = 0; i < count; ++i) std::ranges::copy(constants_, draws.row(i).begin());
  for (Index start = 0; start < count && !chains_.empty(); start += part_draws) {
    Context::poll();
    std::vector<std::vector<Index>> places(chains_.size());
    std::vector<std::vector<Random>> streams(chains_.size());
    for (Index i = start; i < std::min(count, start + part_draws); ++i) {
      Random own = random.split(i);
      const Index c = own.below(std::ssize(chains_));
      places[c].push_back(i);
      streams[c].push_back(own);
    }
    for (Index c = 0; c < std::ssize(chains_); ++c) {
      const Matrix scaled = draw_scaled(chains_[c], features, streams[c]);
      for (Index at = 0; at < scaled.rows(); ++at) {
        for (Index k = 0; k < scaled.cols(); ++k)
          draws(places[c][at], varying_[k]) = scales_[k].inverse(scaled(at, k));
      }
    }
  }
  return draws;
}

void JointDensity::store(Archive& archive, Index inputs, Index targets) {
  constexpr Index most_chains = 64;
  Index chains = std::ssize(chains_);
  archive(features_, constants_, varying_, scales_, shares_, chains);
  for (const InputFeature& feature : features_)
    archive.require_index(feature.input, inputs, "features");
  for (const Index k : varying_) archive.require_index(k, targets, "targets");
  archive.require_index(chains, most_chains, "chains");
  const Index varying = std::ssize(varying_);
  archive.require(std::ssize(constants_) == targets && std::ssize(scales_) == varying &&
                      shares_.rows() == varying && (chains == 0) == (varying == 0),
                  "targets");
  for (Index k = 0; k < varying; ++k) {
    archive.require(shares_.cols() > 0 && std::ranges::min(shares_.row(k)) > 0 &&
                        std::ranges::max(shares_.row(k)) <= 1,
                    "shares");
  }
  if (archive.reading()) chains_.resize(chains);
  for (TargetChain& chain : chains_)
    chain.store(archive, std::ssize(features_), varying, shares_.cols());
}

}  // namespace posterity
