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

/// Coordinates by rows.
Panel cells_of(const DesignCoder& coder, const Design& design) {
  return design.terms.slice(1, coder.coordinates_end());
}

/// Makes the coder from these rows if they are to teach.
LabelledRows labelled_rows(const DataSet& part, const std::optional<TargetScale>& scale,
                           bool teaches, DesignCoder& coder) {
  CodedTargets targets(part, scale);
  if (teaches) coder = DesignCoder(part, targets.outputs(), false);
  Panel cells = cells_of(coder, teaches ? coder.centre(part.inputs) : coder.code(part.inputs));
  return {std::move(cells), std::move(targets.values), std::move(targets.weights)};
}

LabelledRows pick_rows(const LabelledRows& all, std::span<const Index> positions) {
  LabelledRows some{
      all.cells.pick_columns(std::vector<int>(positions.begin(), positions.end())), {}, {}};
  for (const Index i : positions) {
    some.targets.push_back(all.targets[i]);
    some.weights.push_back(all.weights[i]);
  }
  return some;
}

}  // namespace

FoldFits::FoldFits(const DataSet& known, std::span<const Index> order, std::span<const int> folds,
                   const FoldOptions& options, Random random, std::vector<Panel>& left_out)
    : num_classes_(known.num_classes),
      members_(std::ranges::max(folds) + 1),
      coders_(options.codes_by_targets ? members_.size() : 1) {
  const bool has_trees = num_classes_ <= BoostedTrees::max_classes;
  const Index first = std::ssize(left_out);
  const Index judged = std::ssize(folds);
  left_out.resize(first + (has_trees ? 2 : 1), Panel(std::max(num_classes_, 1), judged));
  const LabelledRows all = options.codes_by_targets
                               ? LabelledRows()
                               : labelled_rows(known, options.scale, true, coders_[0]);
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
      if (!options.codes_by_targets) return pick_rows(all, positions);
      return labelled_rows(take_rows(known, positions), options.scale, teaches, coders_[fold]);
    };
    const LabelledRows rows = labelled(parts.others, true);
    const LabelledRows held = labelled(parts.held, false);
    member.perceptron = NeuralFit(rows, held, num_classes_, options.noise, random.split(2 * fold));
    if (has_trees) member.trees.emplace(rows, held, num_classes_, random.split(2 * fold + 1));
    const std::vector<Panel> scores = member.scores(held.cells);
    for (Index k = 0; k < std::ssize(scores); ++k)
      add_scores(scores[k], 1, parts.held, left_out[first + k]);
  });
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
  Panel cells;
  for (Index m = 0; m < std::ssize(members_); ++m) {
    if (m < std::ssize(coders_)) cells = cells_of(coders_[m], coders_[m].code(queries));
    const std::vector<Panel> scores = members_[m].scores(cells);
    for (Index k = 0; k < size(); ++k) {
      add_scores(scores[k], 1 / static_cast<float>(members_.size()), places, fits[first + k]);
    }
  }
}

void FoldFits::store(Archive& archive, Index columns, int num_classes) {
  auto count = static_cast<std::uint8_t>(members_.size());
  bool has_one_coder = coders_.size() == 1;
  archive(count);
  if (count > 0) archive(has_one_coder);
  if (archive.reading()) {
    num_classes_ = num_classes;
    members_.resize(count);
    coders_.resize(has_one_coder ? 1 : count);
  }
  for (DesignCoder& coder : coders_) coder.store(archive, columns);
  for (Index m = 0; m < count; ++m) {
    Member& member = members_[m];
    const Index cells = coders_[has_one_coder ? 0 : m].coordinates_end() - 1;
    member.perceptron.store(archive, cells, num_classes);
    if (archive.reading() && num_classes <= BoostedTrees::max_classes) member.trees.emplace();
    if (member.trees) member.trees->store(archive, cells, num_classes);
  }
}

}  // namespace posterity
