#include "predict/networks/pfn/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "nn/features.h"
#include "nn/kept_draws.h"
#include "nn/schedule.h"
#include "nn/softmax.h"
#include "predict/networks/pfn/network.h"

namespace posterity {
namespace {

/// Attention's time grows with the square of the known rows.
constexpr Index most_known_rows = 10'000;

class PfnPosterior final : public Posterior {
 public:
  PfnPosterior(const PfnNetwork& network, const DataSet& known)
      : network_(&network),
        context_(network.read(known.inputs, known.targets)),
        classes_(known.num_classes) {}

  [[nodiscard]] Prediction predict(MatrixView queries) const override {
    Prediction result{.probabilities = Matrix(classes_ > 0 ? queries.rows() : 0, classes_)};
    if (classes_ == 0) result.distributions.resize(queries.rows());
    for_query_parts(queries.rows(), [&](Index first, Index rows) {
      const Floats outputs =
          network_->answer(context_, {queries.row(first).data(), rows, queries.cols()});
      for (Index i = 0; i < rows; ++i) store(&outputs[i * network_->outputs()], first + i, result);
    });
    return result;
  }

 private:
  void store(const float* outputs, Index row, Prediction& result) const {
    if (classes_ == 0) {
      const auto& buckets = network_->scaling().buckets;
      result.distributions[row] =
          std::make_shared<const Riemann>(buckets, Floats(outputs, outputs + buckets->size()));
      return;
    }
    // Classes that the model has and the data lacks are ruled out.
    softmax_of(outputs, result.probabilities.row(row));
  }

  const PfnNetwork* network_;
  PfnContext context_;
  int classes_;
};

/// Warns if some of `count` values of an input, or else of the target, lie more than 2% of the
/// range seen in training outside it.
void check_range(const Spread& spread, const double* values, Index count, Index stride,
                 std::optional<Index> input, const std::string& model, Diagnostics& warnings) {
  const double slack = 0.02 * (spread.high - spread.low);
  for (Index i = 0; i < count; ++i) {
    const double value = values[i * stride];
    if (value >= spread.low - slack && value <= spread.high + slack) continue;
    // Three digits of the range, so that 0.00002 reads as 0.
    const double unit = slack > 0 ? std::pow(10, std::floor(std::log10(slack))) : 1e-9;
    const auto rounded = [&](double x) { return std::round(x / unit) * unit + 0.0; };
    warnings.emplace_back(
        "outside_range",
        fmt::format("{} lie outside {:.6g} to {:.6g}, the range that the {} model was "
                    "trained on, so its answers may be far off. Rescale the values to that range.",
                    input ? "some values" : "Some targets", rounded(spread.low),
                    rounded(spread.high), model),
        Place{.input = input});
    return;
  }
}

class PfnModel final : public PredictNetwork {
 public:
  PfnModel(TensorFile file, const PfnSettings& settings, Arithmetic arithmetic)
      : file_(std::move(file)),
        network_(settings, read_scaling(settings, file_.metadata), stored_parameters(file_.tensors),
                 arithmetic) {}

  [[nodiscard]] const TensorFile& file() const override { return file_; }
  [[nodiscard]] const PredictCard& card() const override { return network_.settings().card; }
  [[nodiscard]] std::optional<FunctionPrior> function_prior() const override {
    return network_.settings().prior;
  }

  [[nodiscard]] std::unique_ptr<Posterior> condition(
      const DataSet& known, const PredictOptions& /*options*/) const override {
    const Index rows = known.inputs.rows();
    if (rows > most_known_rows) {
      throw InputError(
          fmt::format("There are {} known rows, and the {} model takes up to {}; it was trained on "
                      "up to {}. Use a sample of them.",
                      rows, card().name, most_known_rows, card().max_rows));
    }
    auto posterior = std::make_unique<PfnPosterior>(network_, known);
    if (rows > card().max_rows) {
      posterior->warnings.emplace_back(
          "many_rows",
          fmt::format("There are {} known rows, and the {} model was trained on up to {}.", rows,
                      card().name, card().max_rows));
    }
    if (!function_prior() && known.num_classes < card().max_classes) {
      posterior->warnings.emplace_back(
          "few_classes",
          fmt::format("The {} model has the classes 0 to {}, and the known rows have {}, which "
                      "were taken for "
                      "its first. If they are others, label them with the model's numbers.",
                      card().name, card().max_classes - 1, known.num_classes));
    }
    return posterior;
  }

  [[nodiscard]] std::vector<DataSet> kept() const override {
    return kept_draws(file_.tensors, card().max_classes);
  }

  [[nodiscard]] DataSet draw(Task /*task*/, Index rows, Index columns,
                             Random& random) const override {
    if (!function_prior()) {
      throw InputError(fmt::format(
          "The {} model learned from a sampler that is not part of its file.", card().name));
    }
    return std::visit([&](const auto& prior) { return sample(prior, rows, columns, random); },
                      *function_prior());
  }

  [[nodiscard]] Diagnostics unfamiliar(MatrixView inputs,
                                       std::span<const double> targets) const override {
    const PfnScaling& scaling = network_.scaling();
    Diagnostics warnings;
    for (Index j = 0; j < inputs.cols() && inputs.rows() > 0; ++j) {
      check_range(scaling.inputs[j], inputs.data() + j, inputs.rows(), inputs.cols(), j,
                  card().name, warnings);
    }
    if (card().regression) {
      check_range(scaling.target, targets.data(), std::ssize(targets), 1, std::nullopt, card().name,
                  warnings);
    }
    return warnings;
  }

 private:
  TensorFile file_;
  PfnNetwork network_;  ///< Borrows the file's tensors.
};

}  // namespace

std::shared_ptr<const PredictNetwork> load_pfn(TensorFile file,
                                               std::optional<Arithmetic> arithmetic) {
  const PfnSettings settings = read_pfn_settings(file.metadata);
  match_features(file, "features", pfn_feature_names(settings), settings.features(),
                 {"embed.weight"});
  return std::make_shared<const PfnModel>(std::move(file), settings,
                                          arithmetic.value_or(pfn_arithmetic(settings)));
}

}  // namespace posterity
