#include "predict/preparation/pilot.h"

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "predict/learners/design.h"
#include "predict/learners/linear_fit.h"
#include "predict/rows.h"

namespace posterity {

Panel pilot_residuals(const DataSet& known, Panel outputs, std::optional<Index> spared) {
  constexpr Index max_rows = 10'000;  // Enough for a few hundred terms.
  const Index rows = known.inputs.rows();
  const DataSet sample = take_rows(known, all_positions(std::min(rows, max_rows)));
  std::vector<int> sampled(sample.targets.size());
  std::iota(sampled.begin(), sampled.end(), 0);
  const Panel targets = outputs.pick_columns(sampled);
  DesignCoder coder(sample, targets);
  LinearFit fit(coder.centre(sample.inputs).terms, coder.groups(), coder.ramps_begin());
  fit.tune(targets, 7);
  for (Index first = 0; first < rows; first += max_rows) {
    Context::poll();
    const Index count = std::min(max_rows, rows - first);
    Panel terms =
        coder.code({known.inputs.row(first).data(), count, known.inputs.cols()}, first == 0).terms;
    for (Index t = 0; t < terms.rows(); ++t) {
      if (coder.owners()[t] == spared) std::fill_n(terms[t], count, 0.0F);
    }
    const Panel explained = fit.means(terms);
    for (Index k = 0; k < outputs.rows(); ++k) {
      for (Index i = 0; i < count; ++i) outputs[k][first + i] -= explained[k][i];
    }
  }
  return outputs;
}

}  // namespace posterity
