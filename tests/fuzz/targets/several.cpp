// A saved fit of several targets, as `posterity predict FIT NEW --joint` uses it.
#include <algorithm>
#include <cmath>

#include "fuzz/targets/stream_mutation.h"
#include "posterity/several_targets.h"

namespace posterity::fuzz {
namespace {

void run(std::string_view bytes) {
  const JointPredictor saved = JointPredictor::from_bytes(bytes, "fuzz.fit");
  const JointData& known = saved.known();
  // A row that lacks an input would be answered by a new fit, which would take nearly all the time.
  Matrix queries(2, known.inputs.cols());
  for (Index j = 0; j < queries.cols(); ++j) {
    const Variable& input = known.input_variables[j];
    if (input.is_category()) continue;
    queries(0, j) = std::isnan(known.inputs(0, j)) ? 0 : known.inputs(0, j);
    queries(1, j) = input.is_time ? queries(0, j) : 2 * queries(0, j) + 1;
  }
  std::ignore = saved.warnings();
  std::ignore = saved.check(queries, {.threads = 1});
  const Matrix draws = saved.sample(queries, 20, Random(0), {.threads = 1});
  require(draws.cols() == queries.rows() * known.targets.cols(), "each target is drawn");
  require(std::none_of(draws.data(), draws.data() + draws.rows() * draws.cols(),
                       [](double y) { return std::isnan(y); }),
          "a draw is a number");
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  return mutate_stream(bytes, false, mutation);
}

}  // namespace

const Target several{run, mutate};

}  // namespace posterity::fuzz
