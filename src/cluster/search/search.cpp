#include "cluster/search/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "cluster/labels.h"
#include "cluster/search/relations.h"
#include "nn/softmax.h"

namespace posterity {
namespace {

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

/// Between rounds, clusters are kept up to a count that the truth exceeds with this probability,
/// so that a doubtful one is fitted better before it is judged again.
constexpr double kept_doubt = 0.3;
/// The search ends early once a round leaves the same count with this probability.
constexpr double sure_count = 0.8;
/// Gaussian groups that a round of splits has not found are seldom there. So their search also ends
/// once a round moves the belief by less than this. The first of them has the most to find.
constexpr double steady_belief(int round) { return round == 1 ? 0.08 : 0.3; }
/// From this share of missing cells on, EM needs twice the sweeps.
constexpr double slowing_share = 0.15;
/// Sweeps after seeding, splitting or settling. With fewer, the network judges unfitted slots.
constexpr int fitting_sweeps = 3;
/// For curved clusters, a grouping keeps up to so many slots beyond one for each, or a third of the
/// model's slots. The rest is room for splits.
constexpr int spare_slots = 4;

double total_variation(std::span<const double> p, std::span<const double> q) {
  double sum = 0;
  for (std::size_t k = 0; k < p.size(); ++k) sum += std::abs(p[k] - q[k]);
  return sum / 2;
}

int clusters_with_slots(const SlotState& state) {
  std::set<int> clusters;
  for (const Slot& slot : state.slots) {
    if (!slot.stray) clusters.insert(slot.cluster);
  }
  return static_cast<int>(clusters.size());
}

/// Whether more than `most` of the slots have some rows each, and stand clearly apart.
bool has_more_groups_than(const SlotState& state, int dims, int most) {
  constexpr double least_size = 5;
  constexpr double clear_separation = 6;
  std::vector<const Slot*> apart;
  Index left = std::ranges::count_if(state.slots,
                                     [](const Slot& s) { return s.moments.size >= least_size; });
  for (const Slot& slot : state.slots) {
    if (slot.moments.size < least_size) continue;
    if (std::ssize(apart) + left-- <= most) return false;
    const auto is_far = [&](const Slot* other) {
      return Discriminant(slot.student, other->student, dims).separation() > clear_separation;
    };
    if (std::ranges::all_of(apart, is_far)) apart.push_back(&slot);
  }
  return std::ssize(apart) > most;
}

}  // namespace

int upper_count(const std::vector<double>& count_posterior, double tail) {
  auto count = static_cast<int>(count_posterior.size());
  while (count > 1 && (tail -= count_posterior[count - 1]) > 0) --count;
  return count;
}

Calibration uncalibrated(const SlotState& state) {
  Calibration result{.membership = Matrix(std::ssize(state.slots), cluster_count(state))};
  for (Index s = 0; s < std::ssize(state.slots); ++s)
    result.membership(s, state.slots[s].cluster) = 1;
  return result;
}

Search::Search(const Sample& sample, const SlotSettings& settings, const SlotNetwork& network,
               Random random, Observer observer)
    : sample_(&sample),
      settings_(&settings),
      network_(&network),
      random_(random),
      observer_(std::move(observer)),
      posterior_(settings.max_clusters, 1.0 / settings.max_clusters) {
  // A slot needs rows for a shape of its own, which the Gaussian prior gives sooner.
  const Index rows_a_seed = settings.family == Family::gaussian ? 4 : sample.rows.dims + 6;
  const auto seeds = std::clamp<Index>(sample.rows.count / rows_a_seed + 2, 2, settings.seeds);
  state_ = seed_slots(sample, settings.family, static_cast<int>(seeds), random_);
  for (int step = 0; step < fitting_sweeps; ++step) {
    update_prior(state_);
    sweeps(1);
  }
  run_network(0, false);
  for (int round = 1; round < settings.rounds; ++round) {
    group(upper_count(posterior_, kept_doubt));
    sweeps(1);
    split_slots(sample, state_, settings.max_slots, random_);
    sweeps(fitting_sweeps);
    const std::vector<double> before = posterior_;
    run_network(round, false);
    // A network that never saw more groups than it can count may answer anything to them.
    if (!settings.table_clusters &&
        has_more_groups_than(state_, sample.rows.dims, settings.max_clusters)) {
      std::ranges::fill(posterior_, 0);
      posterior_.back() = 1;
      break;
    }
    if (posterior_[most_probable(before) - 1] > sure_count) break;
    if (settings.family == Family::gaussian &&
        total_variation(before, posterior_) < steady_belief(round)) {
      break;
    }
  }
}

void Search::sweeps(int count) {
  const int repeats = sample_->missing_share > slowing_share ? 2 : 1;
  for (int step = 0; step < count * repeats; ++step) sweep(*sample_, state_);
}

SlotView Search::run_network(int round, bool settled) {
  SlotView view = describe(*sample_, state_, *settings_, round, settled, posterior_);
  if (observer_) observer_(state_, view, settled);
  heads_ = (*network_)(view);
  if (settled) return view;
  posterior_.assign(heads_.count_logits.begin(), heads_.count_logits.end());
  for (Index k = sample_->rows.count; k < std::ssize(posterior_); ++k) posterior_[k] = -HUGE_VAL;
  softmax(posterior_);
  return view;
}

// Average linkage on the probabilities that two slots share a cluster.
void Search::group(int count) {
  std::vector<Slot>& slots = state_.slots;
  const auto size = static_cast<int>(slots.size());
  const auto stray_logit = [&](int s) { return heads_.slots[s * head::channels + head::stray]; };
  std::vector<int> open(size);
  std::iota(open.begin(), open.end(), 0);
  std::ranges::stable_sort(open, {}, stray_logit);
  for (int s = 0; s < size; ++s) slots[s].cluster = s, slots[s].stray = false;
  for (; std::ssize(open) > count && stray_logit(open.back()) > 0; open.pop_back()) {
    slots[open.back()].stray = true;
  }

  Matrix together(size, size);
  std::vector<double> weights(size, 1);
  for (int a = 0; a < size; ++a) {
    for (int b = 0; b < a; ++b) {
      together(a, b) = together(b, a) =
          sigmoid(heads_.pairs[(a * size + b) * head::channels + head::together] +
                  heads_.pairs[(b * size + a) * head::channels + head::together]);
    }
  }
  while (std::ssize(open) > count) {
    int a = open[1];
    int b = open[0];
    double most = together(a, b);
    for (auto first = open.begin(); first != open.end(); ++first) {
      for (auto second = first + 1; second != open.end(); ++second) {
        if (together(*first, *second) <= most) continue;
        most = together(*first, *second);
        a = std::min(*first, *second);
        b = std::max(*first, *second);
      }
    }
    for (const int c : open) {
      together(a, c) = together(c, a) =
          (weights[a] * together(a, c) + weights[b] * together(b, c)) / (weights[a] + weights[b]);
    }
    weights[a] += weights[b];
    std::erase(open, b);
    for (Slot& slot : slots) slot.cluster = slot.cluster == b ? a : slot.cluster;
  }
  fuse_slots(*sample_, state_, std::max(count + spare_slots, settings_->max_slots / 3));
}

void Search::settle(int count) {
  group(count);
  const SlotState grouped = state_;
  sweeps(fitting_sweeps);
  if (clusters_with_slots(state_) < clusters_with_slots(grouped)) state_ = grouped;
  std::erase_if(state_.slots, [](const Slot& slot) { return slot.stray; });
  renumber_clusters(state_);
}

std::vector<int> Search::labels() const {
  std::vector<int> labels = preferred_slots(state_, sample_->rows.count);
  for (int& label : labels) label = state_.slots[label].cluster;
  return labels;
}

Calibration Search::calibrate(const std::vector<double>& posterior) {
  const auto size = static_cast<int>(state_.slots.size());
  Calibration result = uncalibrated(state_);
  if (cluster_count(state_) == 1) return result;
  posterior_ = posterior;
  const Floats rivals = run_network(settings_->rounds, true).rivals;
  double mean_head = 0;
  std::vector<double> shares(size);
  for (int a = 0; a < size; ++a) {
    mean_head += heads_.slots[a * head::channels + head::inverse_temperature] / size;
    for (int b = 0; b < size; ++b) {
      const float logit = heads_.pairs[(a * size + b) * head::channels + head::transfer];
      shares[b] = rivals[a * size + b] > 0 ? logit : -HUGE_VAL;
    }
    if (std::ranges::max(shares) == -HUGE_VAL) continue;
    softmax(shares);
    const double doubt = sigmoid(heads_.slots[a * head::channels + head::doubt]) / 2;
    result.membership(a, state_.slots[a].cluster) = 1 - doubt;
    for (int b = 0; b < size; ++b)
      result.membership(a, state_.slots[b].cluster) += doubt * shares[b];
  }
  result.inverse_temperature = std::exp(std::tanh(mean_head));
  return result;
}

}  // namespace posterity
