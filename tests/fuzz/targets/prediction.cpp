// A saved fit for prediction, as `posterity predict FIT NEW --joint` uses it.
#include <algorithm>

#include "base/tensor_bytes.h"
#include "fuzz/targets/targets.h"
#include "posterity/answers.h"
#include "posterity/predict_fit.h"

namespace posterity::fuzz {
namespace {

void run(std::string_view bytes) {
  const PredictFit saved = PredictFit::from_bytes(bytes, "fuzz.fit");
  const Matrix& known = saved.known.data.inputs;
  Matrix queries(3, known.cols());
  for (Index j = 0; j < queries.cols() && known.rows() > 0; ++j) {
    queries(0, j) = known(0, j);
    queries(1, j) = j % 2 == 0 ? NAN : known(known.rows() - 1, j);
    queries(2, j) = saved.known.data.has_category(j) ? 1e6 : 2 * known(0, j) + 1;
  }
  const Answers answers = answer(saved.predictor, queries, {}, {.threads = 1});
  require(answers.rows() == queries.rows(), "each row has an answer");
  for (Index i = 0; i < answers.probabilities.rows(); ++i) {
    require(std::ranges::all_of(answers.probabilities.row(i), [](double p) { return p >= 0; }),
            "the classes have probabilities");
  }
  const std::vector<Index> subjects(saved.known.data.groups.empty() ? 0 : queries.rows());
  require(
      sample_jointly(saved.predictor, queries, 2, Random(0), {.threads = 1}, subjects).rows() == 2,
      "there are joint draws");
}

/// The model comes first, and has a checksum and a fuzzer of its own. The rest keeps its length.
std::string mutate(std::string_view bytes, Mutation& mutation) {
  TensorBytesFile file = decode_tensor_bytes(bytes, Checksum::ignored);
  file.metadata.erase("checksum");
  std::string stream(file.tensors.at("fit").bytes);
  std::uint64_t model_bytes = 0;
  stream.copy(reinterpret_cast<char*>(&model_bytes), sizeof model_bytes);
  if (model_bytes >= stream.size()) throw InputError("nothing is left to change");
  const std::size_t at =
      model_bytes + mutation.random.below(static_cast<Index>(stream.size() - model_bytes));
  std::string part = stream.substr(at, 16);
  const std::size_t length = part.size();
  mutation.scramble(part);
  part.resize(length);
  file.tensors.at("fit").bytes = stream.replace(at, length, part);
  return encode_tensor_bytes(file);
}

}  // namespace

const Target prediction{run, mutate};

}  // namespace posterity::fuzz
