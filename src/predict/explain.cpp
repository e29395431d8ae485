// Shapley values by sampling. A walk starts at a typical known row and takes the query's cells one
// at a time, in a random order. Each input gets the change that its cell makes, so a walk's changes
// sum exactly to the query's answer less the typical row's.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/context.h"
#include "posterity/answers.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index max_walks = 16;
/// A wide table gets fewer walks, down to this many, so that a row takes about `usual_steps`.
constexpr Index least_walks = 4;
constexpr Index usual_steps = 1024;
constexpr Index max_candidates = 1024;

/// Rows by one mean, or by the classes' probabilities.
Matrix expectations(const Predictor& predictor, MatrixView rows) {
  Answers answers = answer(predictor, rows, {}, {.levels = {}});
  if (answers.task() == Task::classification) return std::move(answers.probabilities);
  return Matrix({answers.means.data(), rows.rows(), 1});
}

/// Known rows, drawn in proportion to their weights, in an order that their given one cannot reach.
Matrix candidate_rows(const DataSet& known) {
  std::vector<Index> order = all_positions(known.inputs.rows());
  std::vector<std::uint64_t> keys(order.size());
  double total = 0;
  for (const Index i : order)
    keys[i] = hash_of_cells(known.inputs.row(i)), total += known.weight(i);
  std::ranges::stable_sort(order, {}, [&](Index i) { return keys[i]; });
  const auto count = static_cast<double>(std::min(std::ssize(order), max_candidates));
  std::vector<Index> rows;
  double due = 0.5;
  for (const Index i : order) {
    due += count * known.weight(i) / total;
    rows.insert(rows.end(), static_cast<std::size_t>(due), i);
    due -= std::floor(due);
  }
  return take_rows(known.inputs, rows);
}

/// Candidates by the traits whose means the typical rows should have: the answers, which count as
/// much as all the rest, each number, and each category's agreement with the first few rows.
Matrix centred_traits(const DataSet& known, MatrixView candidates, MatrixView answers) {
  constexpr Index levels_matched = 4;
  std::vector<std::vector<double>> traits;
  const auto add = [&](double weight, const auto& value) {
    std::vector<double>& trait = traits.emplace_back(candidates.rows());
    double mean = 0;
    double seen = 0;
    for (Index i = 0; i < candidates.rows(); ++i) {
      trait[i] = value(i) / 2;
      if (!std::isnan(trait[i])) mean += (trait[i] - mean) / ++seen;
    }
    double spread = 0;
    for (double& x : trait)
      spread += std::abs(x = std::isnan(x) ? 0 : x - mean) / static_cast<double>(trait.size());
    for (double& x : trait) x = spread > 0 ? weight * (x / spread) : 0;
  };
  const double answer_weight =
      std::sqrt(static_cast<double>(candidates.cols()) / static_cast<double>(answers.cols()));
  for (Index c = 0; c < answers.cols(); ++c)
    add(answer_weight, [&](Index i) { return answers(i, c); });
  for (Index j = 0; j < candidates.cols(); ++j) {
    if (!known.has_category(j)) add(1, [&](Index i) { return candidates(i, j); });
    for (Index k = 0; known.has_category(j) && k < std::min(levels_matched, candidates.rows());
         ++k) {
      add(0.5, [&](Index i) { return candidates(i, j) == candidates(k, j) ? 1.0 : 0.0; });
    }
  }
  Matrix all(candidates.rows(), std::ssize(traits));
  for (Index i = 0; i < all.rows(); ++i) {
    for (Index k = 0; k < all.cols(); ++k) all(i, k) = traits[k][i];
  }
  return all;
}

/// A few rows whose traits average about as all do. They start as a sample, which has the right
/// spread, and half are then exchanged for those that best balance the rest.
std::vector<Index> balanced_rows(const Matrix& traits, Index count) {
  if (traits.rows() <= count) return all_positions(traits.rows());
  std::vector<Index> rows(count);
  std::vector<double> sums(traits.cols());
  const auto add = [&](Index row, double sign) {
    for (Index k = 0; k < traits.cols(); ++k) sums[k] += sign * traits(row, k);
  };
  for (Index k = 0; k < count; ++k) add(rows[k] = k * traits.rows() / count, 1);
  for (Index& row : std::span(rows).first(count / 2)) {
    add(row, -1);
    double least = HUGE_VAL;
    for (Index i = 0; i < traits.rows(); ++i) {
      double square = 0;
      for (Index k = 0; k < traits.cols(); ++k) square += std::pow(sums[k] + traits(i, k), 2);
      if (square < least) least = square, row = i;
    }
    add(row, 1);
  }
  return rows;
}

class Walks {
 public:
  explicit Walks(const Predictor& predictor) : predictor_(&predictor) {
    const DataSet& known = predictor.known();
    const Index columns = known.inputs.cols();
    const Matrix candidates = candidate_rows(known);
    const Matrix answers = expectations(predictor, candidates);
    const std::vector<Index> chosen =
        balanced_rows(centred_traits(known, candidates, answers),
                      std::clamp(usual_steps / columns, least_walks, max_walks));
    starts_ = take_rows(candidates, chosen);
    start_answers_ = take_rows(answers, chosen);
    // Every other walk reverses the one before, which shares out a pair's interaction evenly.
    Random random = Random(predictor.options().seed).split(2);
    std::vector<Index> order = all_positions(columns);
    for (Index w = 0; w < starts_.rows(); ++w) {
      if (w % 2 == 0) random.shuffle(std::span(order));
      std::ranges::reverse(order);
      orders_.push_back(order);
    }
  }

  [[nodiscard]] double baseline(Index output) const {
    double sum = 0;
    for (Index w = 0; w < starts_.rows(); ++w) sum += start_answers_(w, output);
    return sum / static_cast<double>(starts_.rows());
  }

  void share_out(std::span<const double> query, Index output,
                 std::span<double> contributions) const {
    constexpr Index max_cells = 1 << 20;  // Of the steps that are answered at a time.
    std::vector<double> cells;
    std::vector<std::pair<Index, Index>> steps;  // The walk and the column of each.
    std::vector<double> last(starts_.rows());
    const auto settle = [&] {
      const Matrix answers =
          expectations(*predictor_, {cells.data(), std::ssize(steps), std::ssize(query)});
      for (Index k = 0; k < std::ssize(steps); ++k) {
        const auto [walk, column] = steps[k];
        const double change = answers(k, output) - std::exchange(last[walk], answers(k, output));
        contributions[column] += change / static_cast<double>(starts_.rows());
      }
      cells.clear();
      steps.clear();
    };
    for (Index w = 0; w < starts_.rows(); ++w) {
      last[w] = start_answers_(w, output);
      std::vector<double> row(starts_.row(w).begin(), starts_.row(w).end());
      for (const Index j : orders_[w]) {
        if (row[j] == query[j] || (std::isnan(row[j]) && std::isnan(query[j]))) continue;
        row[j] = query[j];
        cells.insert(cells.end(), row.begin(), row.end());
        steps.emplace_back(w, j);
        if (std::ssize(cells) >= max_cells) settle();
      }
    }
    if (!steps.empty()) settle();
  }

 private:
  const Predictor* predictor_;
  Matrix starts_;
  Matrix start_answers_;
  std::vector<std::vector<Index>> orders_;
};

}  // namespace

Explanation explain(const Predictor& predictor, MatrixView queries, const RunOptions& options) {
  const Context context(options.threads, options.poll);
  if (predictor.known().targets.empty()) throw InputError("An explanation needs a known row.");
  const Answers answers = answer(predictor, queries, {}, {.levels = {}});
  const Walks walks(predictor);
  const Index rows = queries.rows();
  Explanation result{Matrix(rows, queries.cols()),
                     std::vector<double>(rows),
                     {},
                     std::vector<double>(queries.cols())};
  for (Index i = 0; i < answers.probabilities.rows(); ++i) {
    result.classes.push_back(answers.probabilities.cols() == 2 ? 1 : answers.best_class(i));
  }
  parallel_for(rows, [&](Index i) {
    const Index output = result.classes.empty() ? 0 : result.classes[i];
    result.baselines[i] = walks.baseline(output);
    walks.share_out(queries.row(i), output, result.contributions.row(i));
  });
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < queries.cols(); ++j) {
      result.importance[j] += std::abs(result.contributions(i, j)) / static_cast<double>(rows);
    }
  }
  return result;
}

}  // namespace posterity
