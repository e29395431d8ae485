#include "predict/networks/tabular/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "base/context.h"
#include "base/text.h"
#include "nn/schedule.h"
#include "predict/learners/arrangement.h"
#include "predict/networks/tabular/network.h"
#include "predict/priors/table_prior.h"
#include "predict/priors/table_prior_mechanisms.h"

namespace posterity {
namespace {

/// Of the known values of a column of numbers.
struct Range {
  Index column = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
};

std::vector<Range> known_ranges(const DataSet& known) {
  std::vector<Range> ranges;
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    if (!known.is_category.empty() && known.is_category[j]) continue;
    Range range{.column = j};
    for (Index i = 0; i < known.inputs.rows(); ++i) {
      range.low = std::min(range.low, known.inputs(i, j));  // NaN changes neither.
      range.high = std::max(range.high, known.inputs(i, j));
    }
    if (range.low < range.high) ranges.push_back(range);
  }
  return ranges;
}

/// Names the first few inputs that have a value more than half their known range outside it.
Diagnostics extrapolations(std::span<const Range> ranges, MatrixView queries) {
  Diagnostics warnings;
  for (const auto& [column, low, high] : ranges) {
    double beyond = 0;
    for (Index i = 0; i < queries.rows(); ++i) {
      beyond = std::max({beyond, low - queries(i, column), queries(i, column) - high});
    }
    if (beyond <= high / 2 - low / 2) continue;
    if (warnings.size() == 3) {
      warnings.emplace_back("outside_range",
                            "Further inputs have values far outside their known ranges too.");
      break;
    }
    warnings.emplace_back(
        "outside_range",
        fmt::format("some values lie far outside {:.10g} to {:.10g}, the range in the known "
                    "rows. Their answers are extrapolations.",
                    low, high),
        Place{.input = column});
  }
  return warnings;
}

/// For known rows that all have one target, where there is nothing to fit.
class Unanimous final : public Posterior {
 public:
  explicit Unanimous(const DataSet& known) {
    const double target = known.targets[0];
    if (known.num_classes > 0) {
      // As if one more row were shared among all the classes.
      const auto rows = static_cast<double>(known.targets.size());
      chances_.assign(known.num_classes, 1 / ((rows + 1) * known.num_classes));
      chances_[static_cast<Index>(target)] += rows / (rows + 1);
      warnings.emplace_back("one_class",
                            "All known rows have the same class, so every new row is given it.");
      return;
    }
    const double width = target == 0 ? 1e-9 : std::max(1e-9 * std::abs(target), 1e-300);
    distribution_ = std::make_shared<const Riemann>(
        std::make_shared<const Buckets>(std::vector{-3.0, -1.0, 1.0, 3.0}),
        std::vector{1e-6F, 1.0F, 1e-6F}, target, width);
    warnings.emplace_back("constant_target",
                          fmt::format("The target is {} in all known rows, so every new row is "
                                      "given that value, with no spread.",
                                      target));
  }

  [[nodiscard]] Prediction predict(MatrixView queries) const override {
    if (distribution_) return {.distributions = std::vector(queries.rows(), distribution_)};
    Matrix chances(queries.rows(), std::ssize(chances_));
    for (Index i = 0; i < queries.rows(); ++i) std::ranges::copy(chances_, chances.row(i).begin());
    return {.probabilities = std::move(chances)};
  }

 private:
  std::vector<double> chances_;
  std::shared_ptr<const Distribution> distribution_;
};

class TabularPosterior final : public Posterior {
 public:
  /// `known` has the given table's `columns`, in that order.
  TabularPosterior(const TabularNetwork& network, const DataSet& known, std::vector<Index> columns,
                   std::vector<Range> ranges, const PredictOptions& options)
      : network_(&network),
        columns_(std::move(columns)),
        ranges_(std::move(ranges)),
        table_(known, Random(options.seed).split(1)),
        cache_(network.read(table_)) {
    // A NaN from any fit reaches the weights, and would reach every answer.
    if (!std::isfinite(table_.learners().weights().front())) {
      throw std::runtime_error("The fits lost their precision on this table. Try another seed.");
    }
  }

  [[nodiscard]] Prediction predict(MatrixView queries) const override {
    const BaseLearners& learners = table_.learners();
    const bool numeric = learners.num_classes() == 0;
    Prediction result{.warnings = extrapolations(ranges_, queries)};
    result.distributions.resize(numeric ? queries.rows() : 0);
    result.probabilities = Matrix(numeric ? 0 : queries.rows(), learners.num_classes());
    for_query_parts(queries.rows(), [&](Index first, Index count) {
      const MatrixView rows(queries.row(first).data(), count, queries.cols());
      const EncodedQueries encoded = table_.encode(learners.consult(take_columns(rows, columns_)));
      if (!numeric) {
        const Matrix chances = network_->probabilities(table_, cache_, encoded);
        std::copy_n(chances.data(), count * chances.cols(), result.probabilities.row(first).data());
        return;
      }
      const Units& units = learners.scale().units();
      Index row = first;
      for (Floats& masses : network_->masses(table_, cache_, encoded)) {
        result.distributions[row++] = std::make_shared<const Riemann>(
            learners.buckets().buckets, std::move(masses), units.centre, units.spread);
      }
    });
    return result;
  }

 private:
  const TabularNetwork* network_;
  std::vector<Index> columns_;
  std::vector<Range> ranges_;
  TableEncoder table_;
  ContextCache cache_;
};

class TabularModel final : public PredictNetwork {
 public:
  TabularModel(TensorFile file, Arithmetic arithmetic)
      : file_(std::move(file)),
        card_(read_tabular_card(file_.metadata)),
        network_(read_transformer_shape(file_.metadata), stored_parameters(file_.tensors),
                 arithmetic) {}

  [[nodiscard]] const PredictCard& card() const override { return card_; }

  [[nodiscard]] std::unique_ptr<Posterior> condition(const DataSet& known,
                                                     const PredictOptions& options) const override {
    const Index rows = known.inputs.rows();
    if (rows == 0) throw InputError(fmt::format("The {} model needs a known row.", card_.name));
    std::vector<Index> columns = column_order(known);
    const DataSet sample = shuffled_sample(take_columns(known, columns), card_.max_rows,
                                           Random(options.seed).split(0));
    std::unique_ptr<Posterior> posterior;
    if (std::ranges::min(sample.targets) == std::ranges::max(sample.targets)) {
      posterior = std::make_unique<Unanimous>(sample);
    } else {
      posterior = std::make_unique<TabularPosterior>(network_, sample, std::move(columns),
                                                     known_ranges(known), options);
    }
    if (rows > card_.max_rows) {
      posterior->warnings.emplace(
          posterior->warnings.begin(), "sampled_rows",
          fmt::format("The {} model used a random sample of {} of the {} known rows.", card_.name,
                      with_commas(card_.max_rows), with_commas(rows)));
    }
    return posterior;
  }

  [[nodiscard]] DataSet draw(Task task, Index rows, Index columns, Random& random) const override {
    const auto classes =
        static_cast<int>(task == Task::regression ? 0 : log_uniform_count(2, 10, random));
    return draw_table(rows, columns, std::min(classes, card_.max_classes), random);
  }

 private:
  TensorFile file_;
  PredictCard card_;
  TabularNetwork network_;
};

}  // namespace

PredictCard read_tabular_card(const Metadata& metadata) {
  return {.name = text_entry(metadata, "name"),
          .description = text_entry(metadata, "description"),
          .prior = choice_entry(metadata, "prior", {"tables"}),
          .regression = true,
          .max_classes = whole_entry(metadata, "max_classes", 2, 10'000),
          .max_columns = whole_entry(metadata, "max_columns", 1, 1000),
          .max_rows = whole_entry(metadata, "max_rows", 2, 65'535),
          .missing = true,
          .categories = true};
}

std::shared_ptr<const PredictNetwork> load_tabular(TensorFile file, Arithmetic arithmetic) {
  return std::make_shared<const TabularModel>(std::move(file), arithmetic);
}

}  // namespace posterity
