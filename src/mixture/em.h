// EM for a mixture of slots. A slot is a component in the making: a Student-t over the numbers
// times a categorical distribution for each discrete column, with its share of each row.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "mixture/categorical.h"
#include "mixture/mixture.h"
#include "mixture/normal_wishart.h"

namespace posterity {

/// In a long table the slightest misfit of a Gaussian is evident, so a richer model must also gain
/// this many nats for each row. Two equal groups do from about 2.1 standard deviations on, as a
/// valley opens.
inline constexpr double least_gain_a_row = 0.007;

/// The same rows as each likelihood reads them. There may be no numbers, or no discrete columns.
struct Observations {
  Rows rows;
  LevelRows levels;
};

/// The given rows, which must ascend.
[[nodiscard]] Observations select_rows(const Observations& all, std::span<const int> chosen);

struct Slot {
  std::vector<double> weights;   ///< Its share of each row.
  std::vector<float> distances;  ///< Of each row's numbers, at the last sweep.
  Moments moments;
  Student student;
  std::vector<double> counts;  ///< Of the levels.
  LevelPredictive levels;
  int cluster = 0;        ///< At the last grouping.
  bool stray = false;     ///< It holds outliers, so it counts for no cluster and is never fused.
  int parent = -1;        ///< Shared by the pieces of one split.
  double split_gain = 0;  ///< The log Bayes factor of that split, or of the best one not made.
};

struct SlotState {
  SlotPrior prior;
  std::vector<double> totals;  ///< Each row's weight; 0 in the padding.
  std::vector<Slot> slots;
  /// Empty, or for each row the cluster to whose slots it is held, or -1.
  std::vector<int> known = {};
};

/// Recomputes a slot's statistics from its weights, and its predictives from those.
void read_rows(const Observations& data, const SlotPrior& prior, Slot& slot);
void read_rows(const Observations& data, SlotState& state);

/// Writes ln(weight * predictive density) of each row, none of them left out, up to a constant for
/// each row. Both arrays have the rows' stride.
void score_slot(const Observations& data, const Slot& slot, double* distances, double* scores);

/// ln p(the slot's rows, and that they share a component), up to a constant for each row.
[[nodiscard]] inline double log_evidence(const SlotPrior& prior, const Slot& slot) {
  return log_evidence(prior, slot.moments) + slot.levels.log_evidence;
}

/// The log Bayes factor of one slot against two, over every way to divide the rows between them.
/// Where it is below `least`, some bound on it that is below `least` too may be returned, which
/// takes no pass over the rows.
[[nodiscard]] double merge_gain(const Observations& data, const SlotPrior& prior, const Slot& a,
                                const Slot& b, double least = -HUGE_VAL);

/// The discrete columns' part of that.
[[nodiscard]] double level_merge_gain(const LevelRows& levels, const Slot& a, const Slot& b);

[[nodiscard]] SlotColumns side_by_side(std::span<const Slot> slots, int dims);

/// Adds the rows of `other` to `slot`. Its Student-t is left as it was.
void absorb(const Observations& data, Slot& slot, const Slot& other);

/// Moves the prior towards the slots, and the slots' predictives with it.
void update_prior(SlotState& state, double inertia = 1);

/// Rows choose among the slots by their leave-one-out predictives, and the slots read them again.
/// Slots left with under a third of a row are dropped.
void sweep(const Observations& data, SlotState& state);

/// One step of plain EM, which drops no slot. The densities are raised to `inverse_temperature`.
void em_step(const Observations& data, SlotState& state, double inverse_temperature = 1);

/// Steps until the slots stand still, or up to the last state that is `acceptable`, if that is
/// given. The slots get one covariance in common unless the BIC is clearly against it: where groups
/// overlap, covariances of their own trade against their sizes, and blur the borders.
void converge(const Observations& data, SlotState& state, double inverse_temperature = 1,
              const std::function<bool(const SlotState&)>& acceptable = {});

/// For each of the first `rows` rows, the slot with the largest share of it.
[[nodiscard]] std::vector<int> preferred_slots(const SlotState& state, Index rows);

/// The slots' predictives as components. The membership is left empty.
[[nodiscard]] FittedMixture mixture_of(const SlotState& state, const Space& space, Index columns);

}  // namespace posterity
