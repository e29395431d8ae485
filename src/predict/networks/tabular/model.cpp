#include "predict/networks/tabular/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "predict/networks/tabular/features.h"
#include "predict/networks/tabular/posterior.h"
#include "predict/priors/table_prior.h"
#include "predict/priors/table_prior_mechanisms.h"

namespace posterity {
namespace {

/// No weight belongs to a row or a column, so the sizes in a model's recipe bound only the tables
/// that it learns from. This bounds the time and the memory that screening takes.
constexpr int max_tabular_columns = 100'000;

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

  [[nodiscard]] std::optional<Matrix> correlations(MatrixView first,
                                                   MatrixView second) const override {
    return Matrix(first.rows(), second.rows());
  }

 private:
  std::vector<double> chances_;
  std::shared_ptr<const Distribution> distribution_;
};

bool is_unanimous(const DataSet& known) {
  return std::ranges::min(known.targets) == std::ranges::max(known.targets);
}

class TabularModel final : public PredictNetwork {
 public:
  TabularModel(TensorFile file, Arithmetic arithmetic)
      : file_(std::move(file)),
        card_(read_tabular_card(file_.metadata)),
        network_(read_transformer_shape(file_.metadata), stored_parameters(file_.tensors),
                 arithmetic) {}

  [[nodiscard]] const TensorFile& file() const override { return file_; }
  [[nodiscard]] const PredictCard& card() const override { return card_; }

  [[nodiscard]] std::unique_ptr<Posterior> condition(const DataSet& known,
                                                     const PredictOptions& options) const override {
    if (known.targets.empty())
      throw InputError(fmt::format("The {} model needs a known row.", card_.name));
    if (is_unanimous(known)) return std::make_unique<Unanimous>(known);
    return std::make_unique<TabularPosterior>(network_, known, Random(options.seed));
  }

  [[nodiscard]] std::unique_ptr<Posterior> read(const DataSet& known,
                                                Archive& archive) const override {
    if (known.targets.empty() || is_unanimous(known)) return condition(known, {});
    return std::make_unique<TabularPosterior>(network_, known, archive);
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
          .max_columns = max_tabular_columns,
          .max_rows = std::numeric_limits<int>::max(),
          .missing = true,
          .categories = true,
          .times = true,
          .weights = true};
}

std::shared_ptr<const PredictNetwork> load_tabular(TensorFile file, Arithmetic arithmetic) {
  match_tabular_features(file);
  return std::make_shared<const TabularModel>(std::move(file), arithmetic);
}

}  // namespace posterity
