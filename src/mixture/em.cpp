#include "mixture/em.h"

#include <algorithm>
#include <cmath>

#include "base/context.h"

namespace posterity {
namespace {

/// A slot this many nats behind a row's best gets none of it, so the kernels can skip the row.
constexpr double search_cutoff = 7;
/// EM stands still once no slot moves by this many of its standard deviations, or this share of
/// its size, in a step. Overlapping groups creep, so that is well below their standard errors.
constexpr double least_movement = 1e-3;
constexpr int most_em_steps = 200;
/// Rows times slots times steps. It bounds the time that a long table with many slots can take.
constexpr double most_em_work = 1e7;
constexpr int least_em_steps = 4;
/// If a shared covariance starts this many nats a row behind, no further EM makes up for it.
constexpr double most_shared_loss = 0.05;

/// From so many rows times slots on, a step takes far longer than threads take to start.
constexpr Index least_shared_work = 80'000;

/// Calls `task(0)` to `task(count - 1)`, on several threads if the state is large.
void spread_work(const Observations& data, const SlotState& state, Index count, const auto& task) {
  if (data.rows.count * std::ssize(state.slots) >= least_shared_work)
    return parallel_for(count, task);
  for (Index i = 0; i < count; ++i) task(i);
}

/// What the discrete columns and the known labels add to each slot's score of a contest's rows.
void find_offsets(const Observations& data, const SlotState& state, const LevelTables& tables,
                  const Contest& contest, std::vector<float>& offsets) {
  const Index size = contest.end - contest.first;
  const Index rows = std::min(contest.end, data.rows.count) - contest.first;
  offsets.assign(state.slots.size() * size, 0);
  std::array<float, contest_rows * level_lanes> sums;
  for (Index s = 0; s < std::ssize(state.slots); ++s) {
    const Slot& slot = state.slots[s];
    float* own = &offsets[s * size];
    if (data.levels.columns > 0) {
      if (s % LevelTables::together == 0)
        tables.sum(data.levels, contest.first, rows, s, sums.data());
      const float* pair = &sums[2 * (s % LevelTables::together)];
      for (Index i = 0; i < rows; ++i, pair += level_lanes) {
        const double share = contest.leave_out ? std::min(slot.weights[contest.first + i], 1.0) : 0;
        own[i] = pair[0] + static_cast<float>(share) * pair[1];
      }
    }
    for (Index i = 0; !state.known.empty() && i < rows; ++i) {
      const int known = state.known[contest.first + i];
      if (known >= 0 && known != slot.cluster) own[i] = -1e30F;
    }
  }
}

/// Replaces each slot's weights and distances.
void share_out(const Observations& data, SlotState& state, bool leave_out,
               double inverse_temperature) {
  const Index stride = data.rows.stride();
  std::vector<Contender> contenders;
  contenders.reserve(state.slots.size());
  LevelTables tables;
  for (Slot& slot : state.slots) {
    slot.weights.resize(stride);
    slot.distances.resize(stride);
    StudentView student = slot.student.view();
    if (inverse_temperature != 1)
      student.weight = std::pow(student.weight, 1 / inverse_temperature);
    contenders.push_back({student, slot.weights.data(), slot.distances.data()});
    if (data.levels.columns > 0) tables.add(slot.levels);
  }
  spread_work(data, state, (stride + contest_rows - 1) / contest_rows, [&](Index part) {
    Contest contest{.first = part * contest_rows,
                    .end = std::min(stride, (part + 1) * contest_rows),
                    .totals = state.totals.data(),
                    .leave_out = leave_out,
                    .inverse_temperature = inverse_temperature,
                    .cutoff = search_cutoff};
    if (data.levels.columns > 0 || !state.known.empty()) {
      thread_local std::vector<float> offsets;
      find_offsets(data, state, tables, contest, offsets);
      contest.offsets = offsets.data();
    }
    compete_for_rows(data.rows, contenders, contest);
  });
}

void set_tails(SlotState& state, bool light) {
  state.prior.light_tails = light;
  for (Slot& slot : state.slots) predict(state.prior, slot.moments, slot.student);
}

double movement(const Student& before, const Student& after, int dims) {
  Point gap;
  for (int j = 0; j < dims; ++j) gap[j] = after.mean[j] - before.mean[j];
  return std::max(std::sqrt(whiten(before.root.data(), dims, gap.data())),
                  std::abs(after.weight - before.weight) / (before.weight + 1));
}

/// The covariance of all slots' rows about their own means.
Symmetric pooled_covariance(const SlotState& state) {
  Symmetric pooled{};
  double rows = 0;
  for (const Slot& slot : state.slots) rows += slot.moments.size;
  for (const Slot& slot : state.slots) {
    for (int e = 0; e < packed_size(state.prior.dims); ++e)
      pooled[e] += slot.moments.scatter[e] / rows;
  }
  return pooled;
}

void share_covariance(SlotState& state) {
  const Symmetric pooled = pooled_covariance(state);
  for (Slot& slot : state.slots) {
    for (int e = 0; e < packed_size(state.prior.dims); ++e) {
      slot.moments.scatter[e] = slot.moments.size * pooled[e];
    }
    predict(state.prior, slot.moments, slot.student);
  }
}

/// EM's bound on the log likelihood, up to a constant, with the slots' own covariances or one
/// `shared`.
double likelihood_bound(const Observations& data, const SlotState& state, bool shared) {
  const int dims = data.rows.dims;
  Symmetric root;
  const double pooled = cholesky(pooled_covariance(state).data(), dims, root.data());
  double bound = 0;
  for (const Slot& slot : state.slots) {
    const double size = slot.moments.size;
    const double log_det = shared ? pooled : slot.student.log_det;
    bound +=
        size * (std::log(size) - log_det / 2) + slot.moments.entropy + slot.levels.log_evidence;
    for (const double weight : slot.weights) {
      if (weight > 0 && weight != 1) bound -= weight * std::log(weight);
    }
  }
  return bound;
}

/// Returns false if not even the start was acceptable. A step's weights show what the slots before
/// it make of the rows, so it is those slots that they vouch for.
bool step_until_still(const Observations& data, SlotState& state, double inverse_temperature,
                      bool shared, const std::function<bool(const SlotState&)>& acceptable) {
  const auto work = static_cast<double>(data.rows.count * std::ssize(state.slots));
  const double steps = std::clamp<double>(most_em_work / work, least_em_steps, most_em_steps);
  std::vector<Student> before(state.slots.size());
  SlotState last;
  SlotState accepted;
  if (shared) share_covariance(state);
  for (int step = 0; step < steps; ++step) {
    std::ranges::transform(state.slots, before.begin(), &Slot::student);
    if (acceptable) last = state;
    em_step(data, state, inverse_temperature);
    if (shared) share_covariance(state);
    if (acceptable && !acceptable(state)) {
      state = std::move(step > 0 ? accepted : last);
      return step > 0;
    }
    std::swap(accepted, last);
    double moved = 0;
    for (std::size_t s = 0; s < before.size(); ++s) {
      moved = std::max(moved, movement(before[s], state.slots[s].student, data.rows.dims));
    }
    if (moved < least_movement) break;
  }
  return true;
}

}  // namespace

Observations select_rows(const Observations& all, std::span<const int> chosen) {
  const Rows& rows = all.rows;
  Rows part{.dims = rows.dims, .count = std::ssize(chosen), .diagonal_noise = rows.diagonal_noise};
  const Index first_noisy = std::ranges::lower_bound(chosen, rows.exact) - chosen.begin();
  part.exact = first_noisy == part.count ? part.stride() : first_noisy / row_block * row_block;
  const Index stride = part.stride();
  part.values.resize(part.dims * stride);
  for (int j = 0; j < part.dims; ++j) {
    const double* column = &rows.values[j * rows.stride()];
    for (Index i = 0; i < part.count; ++i) part.values[j * stride + i] = column[chosen[i]];
  }
  const Index entries = part.diagonal_noise ? part.dims : packed_size(part.dims);
  part.noise.resize(entries * part.noisy());
  part.seen.assign(part.noisy(), part.dims);
  for (Index i = first_noisy; i < part.count; ++i) {
    const Index from = chosen[i] - rows.exact;
    part.seen[i - part.exact] = rows.seen[from];
    for (Index e = 0; e < entries; ++e) {
      part.noise[e * part.noisy() + i - part.exact] = rows.noise[e * rows.noisy() + from];
    }
  }
  return {std::move(part), select_rows(all.levels, chosen)};
}

void read_rows(const Observations& data, const SlotPrior& prior, Slot& slot) {
  slot.moments = measure(data.rows, slot.weights.data(), slot.student);
  for (int j = 0; j < prior.dims; ++j) {
    slot.moments.scatter[packed(j, j)] += slot.moments.size * prior.rounding[j];
  }
  predict(prior, slot.moments, slot.student);
  if (data.levels.columns == 0) return;
  count_levels(data.levels, slot.weights.data(), slot.counts);
  predict(*data.levels.prior, slot.counts, slot.levels);
}

void read_rows(const Observations& data, SlotState& state) {
  spread_work(data, state, std::ssize(state.slots),
              [&](Index s) { read_rows(data, state.prior, state.slots[s]); });
}

void score_slot(const Observations& data, const Slot& slot, double* distances, double* scores) {
  score_rows(data.rows, slot.student.view(), distances, scores);
  add_level_scores(data.levels, slot.levels, nullptr, scores);
}

double level_merge_gain(const LevelRows& levels, const Slot& a, const Slot& b) {
  if (levels.columns == 0) return 0;
  thread_local std::vector<double> both;
  both = a.counts;
  for (std::size_t l = 0; l < both.size(); ++l) both[l] += b.counts[l];
  return log_evidence(*levels.prior, both) - a.levels.log_evidence - b.levels.log_evidence;
}

double merge_gain(const Observations& data, const SlotPrior& prior, const Slot& a, const Slot& b,
                  double least) {
  const double bound = log_evidence(prior, combine(a.moments, b.moments, prior.dims)) -
                       log_evidence(prior, a.moments) - log_evidence(prior, b.moments) +
                       level_merge_gain(data.levels, a, b);
  if (bound < least) return bound;
  return bound - split_entropy(a.weights.data(), b.weights.data(), data.rows.stride());
}

SlotColumns side_by_side(std::span<const Slot> slots, int dims) {
  const Index count = std::ssize(slots);
  const auto columns_of = [&](int rows, const auto& values) {
    Matrix columns(rows, count + row_block);
    for (Index s = 0; s < columns.cols(); ++s) {
      const double* own = values(slots[std::min(s, count - 1)]);
      for (int e = 0; e < rows; ++e) columns(e, s) = own[e];
    }
    return columns;
  };
  const int entries = packed_size(dims);
  return {count,
          columns_of(1, [](const Slot& slot) { return &slot.moments.size; }),
          columns_of(dims, [](const Slot& slot) { return slot.moments.mean.data(); }),
          columns_of(entries, [](const Slot& slot) { return slot.moments.scatter.data(); }),
          columns_of(dims, [](const Slot& slot) { return slot.student.mean.data(); }),
          columns_of(entries, [](const Slot& slot) { return slot.student.scale.data(); }),
          columns_of(entries, [](const Slot& slot) { return slot.student.root.data(); })};
}

void absorb(const Observations& data, Slot& slot, const Slot& other) {
  slot.moments = combine(slot.moments, other.moments, data.rows.dims);
  for (Index i = 0; i < data.rows.count; ++i) slot.weights[i] += other.weights[i];
  if (data.levels.columns == 0) return;
  for (std::size_t l = 0; l < slot.counts.size(); ++l) slot.counts[l] += other.counts[l];
  predict(*data.levels.prior, slot.counts, slot.levels);
}

void update_prior(SlotState& state, double inertia) {
  std::vector<const Moments*> moments;
  moments.reserve(state.slots.size());
  for (const Slot& slot : state.slots) {
    if (!slot.stray) moments.push_back(&slot.moments);
  }
  if (moments.empty()) return;
  state.prior = refit_prior(state.prior, moments, inertia);
  for (Slot& slot : state.slots) predict(state.prior, slot.moments, slot.student);
}

void sweep(const Observations& data, SlotState& state) {
  share_out(data, state, /*leave_out=*/true, 1);
  read_rows(data, state);
  double largest = 0;
  for (const Slot& slot : state.slots) largest = std::max(largest, slot.moments.size);
  std::erase_if(state.slots,
                [&](const Slot& slot) { return slot.moments.size < std::min(0.3, largest); });
}

void em_step(const Observations& data, SlotState& state, double inverse_temperature) {
  Context::poll();
  share_out(data, state, /*leave_out=*/false, inverse_temperature);
  read_rows(data, state);
}

void converge(const Observations& data, SlotState& state, double inverse_temperature,
              const std::function<bool(const SlotState&)>& acceptable) {
  const bool light_tails = state.prior.light_tails;
  set_tails(state, true);
  SlotState shared = state;
  step_until_still(data, state, inverse_temperature, false, acceptable);
  const auto rows = static_cast<double>(data.rows.count);
  const double price =
      (std::ssize(state.slots) - 1) * packed_size(data.rows.dims) * std::log(rows) / 2;
  if (price > 0 && state.prior.family == Family::general) {
    const double own = likelihood_bound(data, state, false) - price - least_gain_a_row * rows;
    if (likelihood_bound(data, state, true) > own - most_shared_loss * rows &&
        step_until_still(data, shared, inverse_temperature, true, acceptable) &&
        likelihood_bound(data, shared, true) > own) {
      state = std::move(shared);
    }
  }
  set_tails(state, light_tails);
}

std::vector<int> preferred_slots(const SlotState& state, Index rows) {
  std::vector<int> labels(rows);
  std::vector<double> best(rows);
  for (int s = 0; s < std::ssize(state.slots); ++s) {
    const double* weights = state.slots[s].weights.data();
    for (Index i = 0; i < rows; ++i) {
      labels[i] += static_cast<int>(weights[i] > best[i]) * (s - labels[i]);
      best[i] = std::max(best[i], weights[i]);
    }
  }
  return labels;
}

FittedMixture mixture_of(const SlotState& state, const Space& space, Index columns) {
  FittedMixture mixture{.columns = static_cast<int>(columns), .space = space};
  const int dims = state.prior.dims;
  for (const Slot& slot : state.slots) {
    const Student& s = slot.student;
    mixture.components.push_back({s.weight,
                                  s.dof,
                                  {s.mean.begin(), s.mean.begin() + dims},
                                  {s.scale.begin(), s.scale.begin() + packed_size(dims)},
                                  slot.levels.probabilities});
  }
  return mixture;
}

}  // namespace posterity
