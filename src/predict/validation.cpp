// Cross-validation at a bounded cost.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "predict/answer_rows.h"

namespace posterity {
namespace {

// The rows of each fold that gets a fit, rising.
std::vector<std::vector<Index>> deal(const DataSet& known, int folds, Random random) {
  const Index count = known.inputs.rows();
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  if (known.task() == Task::classification) {
    std::ranges::stable_sort(order, {}, [&](Index i) { return known.targets[i]; });
  }
  std::vector<std::vector<Index>> hands;
  for (Index room = Validation::max_rows; room > 0 && std::ssize(hands) < folds;) {
    std::vector<Index> hand;
    for (Index at = std::ssize(hands); at < count; at += folds) hand.push_back(order[at]);
    random.shuffle(std::span(hand));
    hand.resize(std::min(std::ssize(hand), room));
    room -= std::ssize(hand);
    std::ranges::sort(hand);
    hands.push_back(std::move(hand));
  }
  return hands;
}

}  // namespace

Validation cross_validate(const PredictModel& model, const DataSet& known,
                          const PredictOptions& options, int folds) {
  const Index count = known.inputs.rows();
  if (folds < 2) throw InputError(fmt::format("expected at least 2 folds, found {}.", folds));
  if (count < 2 || std::ssize(known.targets) != count) {
    throw InputError("cross-validation needs at least 2 known rows, each with a target.");
  }
  const Context context(options.threads, options.poll);
  Validation result{.folds = static_cast<int>(std::min<Index>(folds, count))};
  const auto hands = deal(known, result.folds, Random(options.seed).split(0));
  for (const std::vector<Index>& hand : hands) {
    std::ranges::copy(hand, std::back_inserter(result.rows));
  }
  std::ranges::sort(result.rows);
  for (const Index i : result.rows) result.targets.push_back(known.targets[i]);

  for (const std::vector<Index>& hand : hands) {
    std::vector<Index> others;
    for (Index i = 0; i < count; ++i) {
      if (!std::ranges::binary_search(hand, i)) others.push_back(i);
    }
    const DataSet held = take_rows(known, hand);
    const Answers part =
        answer(Predictor(model, take_rows(known, others), options), held.inputs, held.targets);
    if (result.fits++ == 0) result.answers = blank_answers(part, std::ssize(result.rows));
    for (Index r = 0; r < part.rows(); ++r) {
      const Index place = std::ranges::lower_bound(result.rows, hand[r]) - result.rows.begin();
      copy_answer(part, r, result.answers, place);
    }
  }
  result.scores = score(result.answers, result.targets);
  return result;
}

}  // namespace posterity
