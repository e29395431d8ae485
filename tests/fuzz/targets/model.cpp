// A model file or a checkpoint of any architecture, which then answers for a tiny table.
#include <algorithm>
#include <cmath>

#include "base/tensor_bytes.h"
#include "evaluate/draws.h"
#include "fuzz/targets/tensor_mutation.h"

namespace posterity::fuzz {
namespace {

Matrix two_groups(Index columns) {
  Random random(1);
  Matrix points(10, columns);
  for (Index i = 0; i < points.rows(); ++i) {
    for (double& cell : points.row(i)) cell = (i % 2 == 0 ? 0.2 : 0.8) + 0.03 * random.normal();
  }
  return points;
}

void require_probabilities(const Matrix& chances) {
  require(std::all_of(chances.data(), chances.data() + chances.rows() * chances.cols(),
                      [](double p) { return p >= 0; }),
          "answers are probabilities");
}

void answer(const ClusterModel& loaded) {
  Matrix points = two_groups(std::min(2, loaded.card().max_columns));
  points(0, 0) = NAN;
  const Clustering found = cluster(loaded, points, {.threads = 1});
  require_probabilities(found.responsibilities);
  require_probabilities(
      Matrix({found.count_posterior.data(), 1, std::ssize(found.count_posterior)}));
}

void answer(const PredictModel& loaded) {
  const PredictCard& card = loaded.card();
  for (const int classes : {0, 2}) {
    if (classes == 0 ? !card.regression : card.max_classes == 0) continue;
    const DataSet known{two_groups(card.min_columns), {0, 1, 0, 1, 0, 1, 0, 1, 1, 0}, classes};
    const Prediction found = Predictor(loaded, known, {.threads = 1})
                                 .predict({known.inputs.data(), 2, card.min_columns}, 1);
    require_probabilities(found.probabilities);
    for (const auto& distribution : found.distributions) {
      require(!std::isnan(distribution->quantile(0.9)), "a quantile is a number");
    }
  }
}

void run(std::string_view bytes) {
  const std::string path = as_file(bytes);
  const Metadata metadata = metadata_of(path);
  is_for_clustering(metadata) ? answer(ClusterModel::load(path)) : answer(PredictModel::load(path));
  if (text_entry(metadata, "prior") == "own") std::ignore = draw_sets(path, {});
}

void mutate_tensor(Tensor& tensor, Random& random) {
  const double number = random.chance(0.02) ? NAN : awkward_number(1, random).get<double>();
  const auto value = static_cast<float>(std::clamp(number, -3e38, 3e38));
  if (tensor.values.empty() || random.chance(0.05)) {
    random.shuffle(std::span(tensor.shape));
  } else if (random.chance(0.5)) {
    *any_of(tensor.values, random) = value;
  } else {
    for (float& each : tensor.values) each = random.chance(0.5) ? value : each * value;
  }
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  Random& random = mutation.random;
  if (random.chance(0.15)) return mutate_header(bytes, mutation);
  TensorFile file = single_precision(decode_tensor_bytes(bytes, Checksum::ignored));
  file.metadata.erase("checksum");
  if (file.metadata.empty() || file.tensors.empty()) throw InputError("nothing is left to change");
  if (random.chance(0.6)) {
    mutate_entry(file.metadata, mutation);
  } else {
    mutate_tensor(any_of(file.tensors, random)->second, random);
  }
  return encode_safetensors(file);
}

}  // namespace

const Target model{run, mutate};

}  // namespace posterity::fuzz
