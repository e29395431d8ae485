// A saved fit for prediction, as `posterity predict FIT NEW --joint` uses it.
#include <algorithm>

#include "fuzz/targets/stream_mutation.h"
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

std::string mutate(std::string_view bytes, Mutation& mutation) {
  return mutate_stream(bytes, true, mutation);
}

}  // namespace

const Target prediction{run, mutate};

}  // namespace posterity::fuzz
