#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/eigen.h"
#include "cluster/slots/slots.h"

namespace posterity {
namespace {

/// The rows in which one slot has a share.
struct Members {
  std::vector<int> chosen;
  Rows rows;
  std::vector<double> weights;
  /// Dimensions by rows. Offsets from the slot's mean, with zero for a missing cell.
  Matrix offsets;
  Matrix white;  ///< The same, whitened by the slot's scale.
};

/// For each member, the share that goes to the new piece.
using Cut = std::vector<double>;

struct Split {
  double gain = -HUGE_VAL;
  Cut cut;
  Student kept;
  Student piece;
};

Members gather(const Sample& sample, const Slot& slot) {
  Members members;
  for (int i = 0; i < sample.rows.count; ++i) {
    if (slot.weights[i] > 0.02) members.chosen.push_back(i);
  }
  members.rows = select_rows(sample.rows, members.chosen);
  const int dims = sample.rows.dims;
  const Index count = members.rows.count;
  members.weights.resize(members.rows.stride());
  members.offsets = Matrix(dims, count);
  for (Index i = 0; i < count; ++i) {
    members.weights[i] = slot.weights[members.chosen[i]];
    for (int j = 0; j < dims; ++j) {
      const double offset = sample.sketch(members.chosen[i], j) - slot.moments.mean[j];
      members.offsets(j, i) = std::isnan(offset) ? 0 : offset;
    }
  }
  members.white = members.offsets;
  for (int j = 0; j < dims; ++j) {
    const std::span<double> row = members.white.row(j);
    for (int k = 0; k < j; ++k) {
      const double factor = slot.student.root[packed(j, k)];
      for (Index i = 0; i < count; ++i) row[i] -= factor * members.white(k, i);
    }
    for (double& value : row) value *= slot.student.root[packed(j, j)];
  }
  return members;
}

std::vector<double> project(MatrixView coordinates, const Point& direction) {
  std::vector<double> along(coordinates.cols());
  for (Index j = 0; j < coordinates.rows(); ++j) {
    for (Index i = 0; i < coordinates.cols(); ++i) along[i] += direction[j] * coordinates(j, i);
  }
  return along;
}

void normalise(Point& direction) {
  double square = 1e-300;
  for (const double value : direction) square += value * value;
  const double factor = 1 / std::sqrt(square);
  for (double& value : direction) value *= factor;
}

Point random_direction(int dims, Random& random) {
  Point direction{};
  for (int j = 0; j < dims; ++j) direction[j] = random.uniform(-1, 1);
  normalise(direction);
  return direction;
}

/// Newton steps towards a direction in which the whitened rows are least Gaussian, by their third
/// or fourth moment: v <- E[y g(v'y)] - E[g'(v'y)] v.
std::vector<double> pursue(const Members& members, bool skew, Random& random) {
  const Index count = members.rows.count;
  const int dims = members.rows.dims;
  const auto white = as_eigen(members.white).array();
  const Eigen::Map<const Eigen::Array<double, 1, -1>> weights(members.weights.data(), count);
  Eigen::Array<double, 1, -1> along(count);
  Eigen::Array<double, 1, -1> pull(count);
  Point direction = random_direction(dims, random);
  for (int step = 0; step < 5; ++step) {
    along = direction[0] * white.row(0);
    for (int j = 1; j < dims; ++j) along += direction[j] * white.row(j);
    along = along.max(-2.5).min(2.5);
    pull = weights * along.square();
    double slope = 0;
    if (!skew) {
      for (Index i = 0; i < count; ++i) slope += std::abs(along[i]) < 2.5 ? 3 * pull[i] : 0;
      pull *= along;
    }
    for (int j = 0; j < dims; ++j)
      direction[j] = (pull * white.row(j)).sum() - slope * direction[j];
    normalise(direction);
  }
  return project(members.white, direction);
}

/// The threshold at which two Gaussians, of a partly shared variance, best describe the positions.
/// Returns the gain in log-likelihood over one Gaussian, and the threshold.
std::pair<double, double> best_threshold(std::span<const double> along,
                                         std::span<const double> weights) {
  constexpr int bins = 12;
  struct Sums {
    double size = 0, first = 0, second = 0;
    void add(const Sums& other) {
      size += other.size, first += other.first, second += other.second;
    }
    [[nodiscard]] double scatter() const { return second - first * first / size; }
  };
  const auto term = [&](std::size_t i) {
    return Sums{weights[i], weights[i] * along[i], weights[i] * along[i] * along[i]};
  };
  Sums all;
  for (std::size_t i = 0; i < along.size(); ++i) all.add(term(i));
  const double variance = all.scatter() / all.size;
  std::pair<double, double> best{-HUGE_VAL, 0};
  if (!(variance > 1e-30)) return best;
  const double width = std::sqrt(variance) * 0.4;
  const double low = all.first / all.size - width * bins / 2;
  std::array<Sums, bins> histogram{};
  for (std::size_t i = 0; i < along.size(); ++i) {
    const double bin = (along[i] - low) * (1 / width);
    histogram[static_cast<int>(std::min(std::max(bin, 0.0), bins - 1.0))].add(term(i));
  }
  Sums left;
  for (int b = 0; b + 1 < bins; ++b) {
    left.add(histogram[b]);
    const Sums right{all.size - left.size, all.first - left.first, all.second - left.second};
    if (left.size < 1.5 || right.size < 1.5) continue;
    const double shared = (left.scatter() + right.scatter()) / all.size + 1e-6 * variance;
    double gain = 0;
    for (const Sums& side : {left, right}) {
      const double share = side.size / all.size;
      const double own = (side.scatter() + 6 * shared) / (side.size + 6);
      gain += side.size / 2 * std::log(share * share * variance / own);
    }
    // A hard cut through one Gaussian loses most at its middle; this evens the loss out.
    gain += 0.7 * left.size * right.size / all.size;
    if (gain > best.first) best = {gain, low + width * (b + 1)};
  }
  return best;
}

Cut cut_at(std::span<const double> along, double threshold) {
  Cut cut(along.size());
  for (std::size_t i = 0; i < along.size(); ++i) cut[i] = along[i] > threshold ? 1 : 0;
  return cut;
}

/// Across the direction, among the columns and some pursued ones, that looks most like two groups.
Cut cut_across_gap(const Members& members, Random& random) {
  double best = -HUGE_VAL;
  Cut cut;
  const auto consider = [&](std::span<const double> along) {
    const auto [gain, threshold] = best_threshold(along, members.weights);
    if (gain > best) best = gain, cut = cut_at(along, threshold);
  };
  const int dims = members.rows.dims;
  // Missing cells pile up at zero in a column, which would pass for a group.
  const bool gaps = members.rows.noisy() > 0 && members.rows.diagonal_noise;
  if (gaps && random.chance(0.6)) {
    const std::span<const double> column = members.offsets.row(random.below(dims));
    cut = cut_at(column, 0);
    for (std::size_t i = 0; i < cut.size(); ++i) cut[i] = column[i] == 0 ? 0.5 : cut[i];
    return cut;
  }
  if (!gaps || dims == 1) {
    for (int j = 0; j < dims; ++j) consider(members.offsets.row(j));
  }
  if (dims > 1) {
    for (const bool skew : {false, true, false}) consider(pursue(members, skew, random));
  }
  return cut;
}

/// Through the mean, across a direction near the longest axis.
Cut cut_across_length(const Members& members, const Slot& slot, Random& random) {
  Point direction = random_direction(members.rows.dims, random);
  for (int step = 0; step < 3; ++step) {
    Point next{};
    multiply(slot.moments.scatter.data(), members.rows.dims, direction.data(), next.data());
    normalise(direction = next);
  }
  return cut_at(project(members.offsets, direction), 0);
}

/// A crowded neighbourhood, which may be a tight group inside a wide one.
Cut cut_out_core(const Sample& sample, const Members& members, Random& random) {
  int centre = members.chosen[0];
  double best = 0;
  for (std::size_t i = 0; i < members.chosen.size(); ++i) {
    const double merit =
        members.weights[i] * random.uniform(0.5, 1) / sample.radius[members.chosen[i]];
    if (merit > best) best = merit, centre = members.chosen[i];
  }
  Cut cut(members.chosen.size());
  const auto take = [&](int row) {
    const auto found = std::ranges::lower_bound(members.chosen, row);
    if (found != members.chosen.end() && *found == row) cut[found - members.chosen.begin()] = 1;
  };
  take(centre);
  const Index reach = std::min<Index>(neighbour_count, std::ssize(cut) / 2 - 1);
  for (Index k = 0; k < reach; ++k) take(sample.neighbours[centre * neighbour_count + k].row);
  return cut;
}

/// One of the worst-explained rows, with those close to it.
Cut cut_off_fringe(const Members& members, const Slot& slot, Random& random) {
  Index worst = 0;
  double best = -1;
  for (Index i = 0; i < members.rows.count; ++i) {
    const double merit =
        members.weights[i] * slot.distances[members.chosen[i]] * random.uniform(0.7, 1);
    if (merit > best) best = merit, worst = i;
  }
  std::vector<double> apart(members.rows.count);
  double length = 0;
  for (int j = 0; j < members.rows.dims; ++j) {
    const std::span<const double> row = members.white.row(j);
    length += row[worst] * row[worst];
    for (std::size_t i = 0; i < row.size(); ++i)
      apart[i] -= (row[i] - row[worst]) * (row[i] - row[worst]);
  }
  return cut_at(apart, -0.2 * length - 1e-12);
}

/// Lets two slots compete for the members, starting from `cut`.
Split refine(const Members& members, const Slot& slot, const SlotPrior& prior, const Cut& cut,
             int sweeps, SlotState& pair) {
  if (cut.empty()) return {};
  const Rows& rows = members.rows;
  pair.prior = prior;
  pair.totals = members.weights;
  pair.slots.resize(2);
  for (Slot& side : pair.slots) {
    side.student = slot.student;
    side.weights = members.weights;
  }
  for (Index i = 0; i < rows.count; ++i) {
    pair.slots[0].weights[i] *= 1 - cut[i];
    pair.slots[1].weights[i] *= cut[i];
  }
  read_rows(rows, pair);
  for (int step = 0; step < sweeps; ++step) {
    // The pooled shape still spans the gap that this split may open, so the pair pools its own.
    if (prior.family == Family::general && step % 2 == 0) {
      pair.prior = prior;
      update_prior(pair, rows.dims + 2);
    }
    sweep(rows, pair);
    if (pair.slots.size() < 2) return {};
  }
  const Slot& kept = pair.slots[0];
  const Slot& piece = pair.slots[1];
  Split split{.gain = log_evidence(pair.prior, kept.moments) +
                      log_evidence(pair.prior, piece.moments) +
                      split_entropy(kept.weights.data(), piece.weights.data(), rows.stride()),
              .cut = Cut(rows.count),
              .kept = kept.student,
              .piece = piece.student};
  for (Index i = 0; i < rows.count; ++i) split.cut[i] = piece.weights[i] / members.weights[i];
  return split;
}

/// Takes the cut's share of the given rows away from `slot`, and returns it as a slot like it.
Slot carve(Slot& slot, std::span<const int> rows, const Cut& cut) {
  Slot piece = slot;
  std::ranges::fill(piece.weights, 0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    piece.weights[rows[i]] = slot.weights[rows[i]] * cut[i];
    slot.weights[rows[i]] -= piece.weights[rows[i]];
  }
  return piece;
}

struct Proposal {
  int slot = 0;
  std::vector<int> rows;
  Split split;
};

/// Proposes the best split of the slot's bulk, and one of its fringe.
void propose(const Sample& sample, const SlotState& state, int index, Random& random,
             SlotState& pair, std::vector<Proposal>& proposals) {
  const Slot& slot = state.slots[index];
  const Members members = gather(sample, slot);
  if (members.rows.count < 2) return;
  const double whole =
      log_evidence(state.prior, measure(members.rows, members.weights.data(), slot.student));
  const int sweeps = sample.missing_share > 0.1 ? 5 : 3;
  const auto attempt = [&](const Cut& cut, int steps) {
    Split split = refine(members, slot, state.prior, cut, steps, pair);
    split.gain -= whole;
    return split;
  };
  if (slot.moments.size > 3.5) {
    Split across = attempt(cut_across_gap(members, random), sweeps);
    const bool lengthwise = random.chance(state.prior.family == Family::general ? 0.7 : 0.5);
    Split other = attempt(lengthwise ? cut_across_length(members, slot, random)
                                     : cut_out_core(sample, members, random),
                          sweeps + 1);
    proposals.push_back(
        {index, members.chosen, std::move(other.gain > across.gain ? other : across)});
  }
  proposals.push_back({index, members.chosen, attempt(cut_off_fringe(members, slot, random), 2)});
}

}  // namespace

void halve_largest_slot(const Sample& sample, SlotState& state, int cluster, Random& random) {
  Slot& slot =
      *std::ranges::max_element(state.slots, {}, [](const Slot& s) { return s.moments.size; });
  const Members members = gather(sample, slot);
  Slot piece = carve(slot, members.chosen, cut_across_length(members, slot, random));
  piece.cluster = cluster;
  state.slots.push_back(std::move(piece));
  read_rows(sample.rows, state);
}

void split_slots(const Sample& sample, SlotState& state, int max_slots, Random& random) {
  std::vector<Proposal> proposals;
  SlotState pair;
  const auto count = static_cast<int>(state.slots.size());
  proposals.reserve(2 * count);
  for (int s = 0; s < count; ++s) {
    state.slots[s].split_gain = -100;
    if (state.slots[s].moments.size > 1.5) propose(sample, state, s, random, pair, proposals);
  }
  std::vector<std::reference_wrapper<const Proposal>> ranked(proposals.begin(), proposals.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const Proposal& p) { return p.split.gain; });
  state.slots.reserve(count + proposals.size());
  // Gaussian clusters are split only where the evidence could be close. For others it is a rough
  // guide, so the network sees every large split.
  const bool general = state.prior.family == Family::general;
  for (const Proposal& proposal : ranked) {
    const auto& [s, rows, split] = proposal;
    if (split.cut.empty()) continue;
    Slot& slot = state.slots[s];
    slot.split_gain = std::max(slot.split_gain, split.gain);
    const bool large = std::min(split.kept.weight, split.piece.weight) > 4;
    const double least = general && large ? -40 : general ? 0 : -7;
    if (std::ssize(state.slots) >= max_slots || split.gain < least) continue;
    if (slot.parent < 0) slot.student = split.kept;
    slot.parent = s;
    Slot piece = carve(slot, rows, split.cut);
    piece.student = split.piece;
    piece.split_gain = split.gain;
    state.slots.push_back(std::move(piece));
  }
  read_rows(sample.rows, state);
  if (general) update_prior(state);
}

}  // namespace posterity
