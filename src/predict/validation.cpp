// Cross-validation at a bounded cost.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/context.h"
#include "base/radix_sort.h"
#include "predict/answer_rows.h"
#include "predict/posterior.h"
#include "predict/preparation/copies.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// The rows that are answered, and those that they are answered from; both rising.
struct HeldOut {
  std::vector<Index> held;
  std::vector<Index> known;
};

std::vector<HeldOut> deal(const DataSet& known, int& folds, Random random) {
  const std::vector<Index> units = known.groups.empty() ? find_originals(known) : known.groups;
  std::vector<Index> order = all_positions(known.inputs.rows());
  random.shuffle(std::span(order));
  DataSet shuffled{.num_classes = known.num_classes};
  for (const Index i : order) {
    shuffled.targets.push_back(known.targets[i]);
    shuffled.groups.push_back(units[i]);
  }
  const std::vector<int> dealt = deal_folds(shuffled, shuffled.groups, folds);
  folds = std::ranges::max(dealt) + 1;
  std::vector<HeldOut> hands;
  for (Index room = Validation::max_rows; room > 0 && std::ssize(hands) < folds;) {
    std::vector<Index> held = FoldRows(dealt, static_cast<int>(hands.size())).held;
    held.resize(std::min(std::ssize(held), room));
    room -= std::ssize(held);
    std::unordered_set<Index> held_units;
    for (Index& row : held) held_units.insert(units[row = order[row]]);
    std::ranges::sort(held);
    std::vector<Index> others = all_positions(known.inputs.rows());
    std::erase_if(others, [&](Index i) { return held_units.contains(units[i]); });
    hands.push_back({std::move(held), std::move(others)});
  }
  return hands;
}

/// The known rows by rising time, if most queries lie after them all in some column of times.
std::vector<Keyed> times_before(const DataSet& known, MatrixView queries) {
  for (Index j = 0; j < std::min(known.inputs.cols(), queries.cols()); ++j) {
    if (!known.has_time(j)) continue;
    std::vector<Keyed> sorted = sorted_column(known.inputs, j);
    if (sorted.empty()) continue;
    Index ahead = 0;
    for (Index i = 0; i < queries.rows(); ++i)
      ahead += queries(i, j) > from_order_key(sorted.back().key) ? 1 : 0;
    if (2 * ahead > queries.rows()) return sorted;
  }
  return {};
}

// The last third of the rows at most, so that each fit has most of the past. Periods never part the
// rows of one time.
std::vector<HeldOut> last_periods(std::span<const Keyed> sorted, int folds, Random random) {
  const Index rows = std::ssize(sorted);
  const Index held = std::clamp<Index>(rows / 3, 1, Validation::max_rows);
  // As with folds at random, a long table gets fewer fits.
  const Index periods =
      std::clamp<Index>(folds * Validation::max_rows / rows, 1, std::min<Index>(folds, held));
  std::vector<HeldOut> hands;
  Index end = rows;
  for (Index k = 1; k <= periods; ++k) {
    const std::uint64_t time = sorted[rows - k * held / periods].key;
    const Index begin = std::ranges::lower_bound(sorted, time, {}, &Keyed::key) - sorted.begin();
    if (begin == 0 || begin == end) continue;
    HeldOut& hand = hands.emplace_back();
    for (Index at = 0; at < end; ++at)
      (at < begin ? hand.known : hand.held).push_back(sorted[at].item);
    random.shuffle(std::span(hand.held));
    hand.held.resize(std::min(end - begin, Validation::max_rows / periods));
    std::ranges::sort(hand.held);
    std::ranges::sort(hand.known);
    end = begin;
  }
  return hands;
}

}  // namespace

Validation cross_validate(const PredictModel& model, const DataSet& known,
                          const PredictOptions& options, int folds, MatrixView queries) {
  const Index count = known.inputs.rows();
  if (folds < 2) throw InputError(fmt::format("expected at least 2 folds, found {}.", folds));
  if (count < 2 || std::ssize(known.targets) != count) {
    throw InputError("cross-validation needs at least 2 known rows, each with a target.");
  }
  check_known_rows(model.card(), known);
  const Context context(options.threads, options.poll);
  const Random random = Random(options.seed).split(0);
  std::vector<HeldOut> hands;
  if (const std::vector<Keyed> sorted = times_before(known, queries);
      !sorted.empty() && known.groups.empty()) {
    hands = last_periods(sorted, folds, random);
  }
  Validation result{.by_time = !hands.empty(),
                    .folds = hands.empty() ? folds : static_cast<int>(hands.size())};
  if (hands.empty()) hands = deal(known, result.folds, random);
  std::erase_if(hands, [&](const HeldOut& hand) {
    return std::ranges::none_of(hand.known, [&](Index i) { return known.weight(i) > 0; });
  });
  if (hands.empty()) {
    throw InputError(Diagnostic(
        "one_subject",
        "cross-validation needs known rows that are not all one subject's, or copies of one."));
  }
  for (const HeldOut& hand : hands) std::ranges::copy(hand.held, std::back_inserter(result.rows));
  std::ranges::sort(result.rows);
  const DataSet scored = take_rows(known, result.rows);
  result.targets = scored.targets;

  Answers guesses;
  for (const HeldOut& hand : hands) {
    const DataSet held = take_rows(known, hand.held);
    const Predictor predictor(model, take_rows(known, hand.known), options);
    const Answers part = answer(predictor, held.inputs, held.targets);
    const Answers guess = constant_guess(predictor.known(), held.targets);
    if (result.fits++ == 0) {
      result.answers = blank_answers(part, std::ssize(result.rows));
      guesses = blank_answers(guess, std::ssize(result.rows));
    }
    for (Index r = 0; r < part.rows(); ++r) {
      const Index place = std::ranges::lower_bound(result.rows, hand.held[r]) - result.rows.begin();
      copy_answer(part, r, result.answers, place);
      copy_answer(guess, r, guesses, place);
    }
  }
  result.scores = score(result.answers, result.targets, scored.weights);
  result.constant = score(guesses, result.targets, scored.weights);
  // The folds' shares differ a little, and against the held rows, which would rank them by chance.
  if (!std::isnan(result.constant.auc)) result.constant.auc = 0.5;
  return result;
}

}  // namespace posterity
