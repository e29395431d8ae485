#include "predict/learners/fold_fits.h"

#include <algorithm>
#include <unordered_set>

#include "base/context.h"
#include "predict/archive.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// Adds `share` of column i of the scores to column `places[i]` of the outputs. The one score of
/// two classes is the second's.
void add_scores(const Panel& scores, float share, std::span<const Index> places, Panel& outputs) {
  const Index first = outputs.rows() - scores.rows();
  for (Index k = 0; k < scores.rows(); ++k) {
    for (Index i = 0; i < scores.cols(); ++i) outputs[first + k][places[i]] += share * scores[k][i];
  }
}

}  // namespace

FoldFits::FoldFits(const DataSet& known, std::span<const Index> order, std::span<const int> folds,
                   const std::optional<TargetScale>& scale, Random random,
                   std::vector<Panel>& left_out)
    : num_classes_(known.num_classes), members_(std::ranges::max(folds) + 1) {
  const bool has_trees = num_classes_ <= BoostedTrees::max_classes;
  const Index first = std::ssize(left_out);
  const Index judged = std::ssize(folds);
  left_out.resize(first + (has_trees ? 2 : 1), Panel(std::max(num_classes_, 1), judged));
  parallel_for(std::ssize(members_), [&](Index fold) {
    Member& member = members_[fold];
    FoldRows parts(folds, static_cast<int>(fold));
    std::unordered_set<Index> held_groups;
    for (const Index i : parts.held) {
      if (!known.groups.empty()) held_groups.insert(known.groups[order[i]]);
    }
    for (Index i = judged; i < std::ssize(order); ++i) {
      if (known.groups.empty() || !held_groups.contains(known.groups[order[i]]))
        parts.others.push_back(i);
    }
    const auto labelled = [&](std::vector<Index> positions, bool teaches) {
      for (Index& position : positions) position = order[position];
      const DataSet part = take_rows(known, positions);
      CodedTargets targets(part, scale);
      if (teaches) member.coder = DesignCoder(part, targets.outputs(), false);
      Panel cells = member.cells_of(teaches ? member.coder.centre(part.inputs)
                                            : member.coder.code(part.inputs));
      return LabelledRows{std::move(cells), std::move(targets.values), std::move(targets.weights)};
    };
    const LabelledRows rows = labelled(parts.others, true);
    const LabelledRows held = labelled(parts.held, false);
    member.perceptron = NeuralFit(rows, held, num_classes_, random.split(2 * fold));
    if (has_trees) member.trees.emplace(rows, held, num_classes_, random.split(2 * fold + 1));
    const std::vector<Panel> scores = member.scores(held.cells);
    for (Index k = 0; k < std::ssize(scores); ++k)
      add_scores(scores[k], 1, parts.held, left_out[first + k]);
  });
}

Panel FoldFits::Member::cells_of(const Design& design) const {
  return design.terms.slice(1, coder.coordinates_end());
}

std::vector<Panel> FoldFits::Member::scores(const Panel& cells) const {
  std::vector<Panel> all;
  all.push_back(perceptron.predict(cells));
  if (trees) all.push_back(trees->predict(cells));
  return all;
}

void FoldFits::consult(MatrixView queries, std::vector<Panel>& fits) const {
  const Index first = std::ssize(fits);
  fits.resize(first + size(), Panel(std::max(num_classes_, 1), queries.rows()));
  const std::vector<Index> places = all_positions(queries.rows());
  for (const Member& member : members_) {
    const std::vector<Panel> scores = member.scores(member.cells_of(member.coder.code(queries)));
    for (Index k = 0; k < size(); ++k) {
      add_scores(scores[k], 1 / static_cast<float>(members_.size()), places, fits[first + k]);
    }
  }
}

void FoldFits::store(Archive& archive, Index columns, int num_classes) {
  auto count = static_cast<std::uint8_t>(members_.size());
  archive(count);
  if (archive.reading()) num_classes_ = num_classes, members_.resize(count);
  for (Member& member : members_) {
    member.coder.store(archive, columns);
    const Index cells = member.coder.coordinates_end() - 1;
    member.perceptron.store(archive, cells, num_classes);
    if (archive.reading() && num_classes <= BoostedTrees::max_classes) member.trees.emplace();
    if (member.trees) member.trees->store(archive, cells, num_classes);
  }
}

}  // namespace posterity
