// When the draws of several targets deserve less trust.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "base/text.h"
#include "predict/rows.h"
#include "predict/several/state.h"

namespace posterity {
namespace {

/// With fewer known rows than this for each target, a fit finds little but linear relations.
constexpr double ample_rows_a_target = 50;
/// New rows are compared with at most this many known rows,
constexpr Index most_compared_rows = 5000;
/// and this many of those show how far from the others a known row can lie.
constexpr Index most_probed_rows = 1000;

/// The squared distance to the nearest row but `own`, or any that is at most `enough`. NaN in the
/// point leaves a coordinate out.
double nearest_square(MatrixView rows, std::span<const double> point, double enough,
                      Index own = -1) {
  double nearest = HUGE_VAL;
  for (Index i = 0; i < rows.rows() && nearest > enough; ++i) {
    double square = 0;
    for (Index j = 0; j < rows.cols() && square < nearest; ++j) {
      if (!std::isnan(point[j])) square += (rows(i, j) - point[j]) * (rows(i, j) - point[j]);
    }
    if (i != own) nearest = std::min(nearest, square);
  }
  return nearest;
}

/// The rows that lie further from every known row than any known row does from the others, and
/// those outside the known range of an input.
std::vector<Index> unlike_rows(const JointState& state, MatrixView queries) {
  const std::vector<InputFeature>& features = state.density->features();
  const Index count = std::min(state.known.inputs.rows(), most_compared_rows);
  std::vector<Index> some(count);
  for (Index at = 0; at < count; ++at) some[at] = at * state.known.inputs.rows() / count;
  const Matrix known = feature_values(features, take_rows(state.known.inputs, some));
  constexpr double least_distance = 0.2;  // In standard deviations, for inputs with few values.
  constexpr double margin = 1.2;
  double usual = least_distance * least_distance;
  for (Index i = 0; i < count; i += 1 + (count - 1) / most_probed_rows)
    usual = std::max(usual, nearest_square(known, known.row(i), usual, i));
  usual *= margin * margin;
  std::vector<Index> rows = all_positions(queries.rows());
  const std::vector<Index> beyond = state.rows_beyond(queries, 5, false);
  parallel_for(queries.rows(), [&](Index i) {
    if (std::ranges::binary_search(beyond, i)) return;
    Matrix point = feature_values(features, {queries.row(i).data(), 1, queries.cols()});
    for (Index f = 0; f < point.cols(); ++f) {
      if (state.is_absent(features[f].input, queries(i, features[f].input))) point(0, f) = NAN;
    }
    if (nearest_square(known, point.row(0), usual) <= usual) rows[i] = -1;
  });
  std::erase(rows, -1);
  return rows;
}

}  // namespace

Diagnostics JointPredictor::warnings() const {
  Diagnostics found;
  const JointData& data = known();
  const auto count = static_cast<double>(data.targets.rows());
  const double effective = data.weights.empty()
                               ? count
                               : count * count /
                                     std::inner_product(data.weights.begin(), data.weights.end(),
                                                        data.weights.begin(), 0.0);
  if (effective < ample_rows_a_target * static_cast<double>(data.targets.cols())) {
    found.emplace_back("few_rows", fmt::format("{}{} are few for {}, so the draws may be much "
                                               "wider than the truth, and miss its shape.",
                                               data.weights.empty() ? "" : "Weights worth ",
                                               counted(std::lround(effective), "known row"),
                                               counted(data.targets.cols(), "target")));
  }
  for (const Variable& input : data.input_variables) {
    if (std::ssize(input.levels) <= most_indicators) continue;
    found.emplace_back("many_levels",
                       fmt::format("Of the {} of {}, all but the {} commonest count as one.",
                                   counted(std::ssize(input.levels), "level"),
                                   in_quotes(input.name), most_indicators));
  }
  if (used_inputs().empty()) {
    found.emplace_back("no_signal",
                       "No input shows a bearing on the targets, so every row gets "
                       "the distribution of the known targets.");
  }
  return found;
}

Diagnostics JointPredictor::check(MatrixView queries, const RunOptions& options) const {
  const Context context(options.threads, options.poll);
  check_joint_queries(known(), queries);
  const std::vector<Index> rows = unlike_rows(*state_, queries);
  if (rows.empty()) return {};
  const std::string which =
      queries.rows() == 1 ? "The new row is"
      : rows.size() == 1
          ? fmt::format("New row {} is", with_commas(rows[0] + 1))
          : fmt::format("{}, starting with row {}, are", counted(std::ssize(rows), "new row"),
                        with_commas(rows[0] + 1));
  return {{"unlike_known_rows",
           which + " unlike every known row, so the answer there is a guess, and keeps to the "
                   "known targets' bounds. Check the units, and "
                   "whether the known rows, or the simulator, can give such inputs."}};
}

Diagnostics JointValidation::warnings(const JointData& known) const {
  std::vector<std::string> names;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    if (!targets[k].is_calibrated) names.push_back(known.target_variables.at(k).name);
  }
  if (names.empty() && together.is_calibrated) return {};
  return {
      {"not_calibrated",
       fmt::format("On held-out rows, the draws of {} are not calibrated. More known rows help.",
                   names.empty() ? "the targets together" : in_quotes(names))}};
}

}  // namespace posterity
