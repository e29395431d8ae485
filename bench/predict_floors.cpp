// Whole predictions of the shipped models on one thread, as Markdown tables.
//
//   predict_floors speed [TEXT]    their times beside their floors, in the rows with that text
//   predict_floors bfloat16        what that format changes in their answers, and in their times
#include <fmt/format.h>

#include <cmath>

#include "predict/networks/pfn/model.h"
#include "predict/networks/pfn/settings.h"
#include "predict/networks/tabular/encoding.h"
#include "predict/networks/tabular/model.h"
#include "transformer_work.h"

namespace {

using namespace posterity;

constexpr Task numbers = Task::regression;
constexpr Task classes = Task::classification;

struct Size {
  std::string model;
  Task task = Task::regression;
  Index known = 0;
  Index columns = 0;
  Index queries = 0;

  [[nodiscard]] std::string cells() const {
    return fmt::format("| `{}`{} | {} x {} |", model,
                       model == "tabular" && task == Task::classification ? ", classes" : "", known,
                       columns);
  }
};

struct Problem {
  DataSet known;
  DataSet asked;

  [[nodiscard]] Prediction solve(const PredictModel& model) const {
    return Predictor(model, known, {.threads = 1}).predict(asked.inputs, 1);
  }
  [[nodiscard]] double seconds(const PredictModel& model) const {
    const auto work = [&] { static_cast<void>(solve(model)); };
    return least_seconds(1, work);
  }
};

Problem draw(const PredictModel& model, const Size& size, int seed) {
  Random random(seed);
  const DataSet all = model.draw(size.task, size.known + size.queries, size.columns, random);
  const auto part = [&](Index first, Index count) {
    return DataSet{Matrix({all.inputs.row(first).data(), count, size.columns}),
                   {all.targets.begin() + first, all.targets.begin() + first + count},
                   all.num_classes,
                   all.is_category};
  };
  return {part(0, size.known), part(size.known, size.queries)};
}

Work pfn_work(const Size& size) {
  const PfnSettings settings =
      read_pfn_settings(decode_safetensors(shipped_model(size.model)).metadata);
  TransformerShape shape = settings.shape;
  shape.coordinates = static_cast<int>(size.columns);
  const auto n = static_cast<double>(size.known);
  const auto q = static_cast<double>(size.queries);
  const Arithmetic arithmetic = pfn_arithmetic(settings);
  Work work = transformer_work(shape, n, q, arithmetic);
  work.add_layer(n + q, settings.features(), shape.width, Arithmetic::float32);
  work.add_layer(q, shape.width, std::max(settings.buckets, settings.card.max_classes), arithmetic);
  // The least-squares layer in the cheaper of its forms: the system, its factor, and the rows.
  const double f = settings.basis;
  const double dual = n * n * f / 2 + n * n * n / 3 + q * (n * f + n * n / 2);
  const double primal = n * f * f / 2 + f * f * f / 6 + (n + q) * f * f / 2;
  work.float64 += std::min(dual, primal) + (n + q) * f / 2 * shape.coordinates;
  return work;
}

/// The network, and the process at its final settings: distances, factor and inverse in each
/// region, and the queries. The search for those settings and the other fits are not counted.
Work tabular_work(const Size& size) {
  const TransformerShape shape =
      read_transformer_shape(decode_safetensors(shipped_model(size.model)).metadata);
  const auto q = static_cast<double>(size.queries);
  Work work =
      transformer_work(shape, std::min(size.known, max_context_rows), q, tabular_arithmetic);
  auto region = static_cast<double>(size.known);
  while (region > KernelFit::max_region_rows) region /= 2;
  work.float32 += size.known * region * (size.columns / 2.0 + region / 3) +
                  q * region * (size.columns + region / 2);
  return work;
}

void show_speed(std::string_view only) {
  fmt::print(
      "| Model | Known | Queries | ms | Floor, ms | Times the floor "
      "|\n|---|---|---|---|---|---|\n");
  for (const Size& size : std::vector<Size>{{"gp", numbers, 20, 5, 50},
                                            {"gp", numbers, 100, 5, 50},
                                            {"gp", numbers, 200, 5, 1000},
                                            {"gp-hyper", numbers, 20, 5, 50},
                                            {"gp-hyper", numbers, 100, 5, 50},
                                            {"gp-hyper", numbers, 200, 5, 1000},
                                            {"bnn", classes, 20, 3, 50},
                                            {"bnn", classes, 100, 3, 50},
                                            {"bnn", classes, 200, 8, 1000},
                                            {"tabular", numbers, 500, 10, 250},
                                            {"tabular", classes, 500, 10, 250},
                                            {"tabular", numbers, 2000, 30, 250},
                                            {"tabular", numbers, 10'000, 100, 250}}) {
    if (size.cells().find(only) == std::string::npos) continue;
    const PredictModel model = PredictModel::load(size.model);
    const double seconds = draw(model, size, 1).seconds(model);
    const double floor =
        (size.model == "tabular" ? tabular_work(size) : pfn_work(size)).floor_seconds();
    fmt::print("{} {} | {:.3g} | {:.3g} | {:.1f} |\n", size.cells(), size.queries, 1e3 * seconds,
               1e3 * floor, seconds / floor);
  }
}

PredictModel load(const std::string& name, Arithmetic arithmetic) {
  TensorFile file = decode_safetensors(shipped_model(name));
  return PredictNetwork::as_model(name == "tabular" ? load_tabular(std::move(file), arithmetic)
                                                    : load_pfn(std::move(file), arithmetic));
}

/// Each query's log loss, and the probability of its class or of a lower target.
std::vector<std::pair<double, double>> scores(const PredictModel& model, const Problem& problem) {
  const Prediction answer = problem.solve(model);
  std::vector<std::pair<double, double>> all;
  for (Index i = 0; const double y : problem.asked.targets) {
    if (answer.distributions.empty()) {
      const double chance = answer.probabilities(i++, static_cast<Index>(y));
      all.emplace_back(-std::log(chance), chance);
    } else {
      const Distribution& distribution = *answer.distributions[i++];
      all.emplace_back(-distribution.log_density(y), distribution.cdf(y));
    }
  }
  return all;
}

void show_bfloat16() {
  constexpr int sets = 100;
  fmt::print(
      "| Model | Known | Change in NLL | Mean change in a probability | Largest | Times faster |\n"
      "|---|---|---|---|---|---|\n");
  for (const Size& size : std::vector<Size>{{"gp", numbers, 100, 1, 100},
                                            {"gp", numbers, 100, 5, 100},
                                            {"gp-hyper", numbers, 100, 1, 100},
                                            {"gp-hyper", numbers, 100, 5, 100},
                                            {"bnn", classes, 100, 3, 100},
                                            {"tabular", numbers, 100, 5, 100},
                                            {"tabular", classes, 100, 5, 100}}) {
    const PredictModel single = load(size.model, Arithmetic::float32);
    const PredictModel half = load(size.model, Arithmetic::bfloat16);
    double sum = 0;
    double squares = 0;
    double moved = 0;
    double largest = 0;
    for (int seed = 0; seed < sets; ++seed) {
      const Problem problem = draw(single, size, seed);
      const auto before = scores(single, problem);
      const auto after = scores(half, problem);
      double change = 0;
      for (Index i = 0; i < size.queries; ++i) {
        change += (after[i].first - before[i].first) / size.queries;
        moved += std::abs(after[i].second - before[i].second) / (sets * size.queries);
        largest = std::max(largest, std::abs(after[i].second - before[i].second));
      }
      sum += change;
      squares += change * change;
    }
    const double error = std::sqrt((squares - sum * sum / sets) / (sets - 1) / sets);
    const Problem problem = draw(single, size, 1);
    fmt::print("{} {:+.5f} ± {:.5f} | {:.5f} | {:.4f} | {:.2f} |\n", size.cells(), sum / sets,
               error, moved, largest, problem.seconds(single) / problem.seconds(half));
  }
}

}  // namespace

int main(int count, char** words) {
  const std::string_view job = count > 1 ? words[1] : "";
  if (job == "speed") {
    show_speed(count > 2 ? words[2] : "");
  } else if (job == "bfloat16") {
    show_bfloat16();
  } else {
    fmt::print(stderr, "Usage: predict_floors speed [TEXT] | bfloat16\n");
    return 2;
  }
}
