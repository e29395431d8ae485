// The tabular model once it has read a table: each step from the known rows to a new row's answer.
#pragma once

#include "predict/networks/tabular/noise.h"
#include "predict/posterior.h"
#include "predict/preparation/copies.h"
#include "predict/preparation/donors.h"
#include "predict/preparation/level_effects.h"
#include "predict/preparation/timeline.h"
#include "predict/support.h"

namespace posterity {

class TabularPosterior final : public Posterior {
 public:
  /// The rows have positive weights, and at least two different targets.
  TabularPosterior(const TabularNetwork& network, const DataSet& known, Random random);
  /// Reads what `write` wrote for these known rows.
  TabularPosterior(const TabularNetwork& network, const DataSet& known, Archive& archive);

  [[nodiscard]] Prediction predict(MatrixView queries) const override;
  [[nodiscard]] std::optional<Matrix> correlations(MatrixView first,
                                                   MatrixView second) const override;
  [[nodiscard]] SubjectEffects subjects() const override { return table_.learners().subjects(); }
  void write(Archive& archive) const override;

 private:
  /// Of the known values of a column of numbers.
  struct Range {
    Index column = 0;
    double low = 0;
    double high = 0;
  };

  void store(Archive& archive, const DataSet& known);
  /// Sets the members that follow from the others.
  void complete(const DataSet& known);
  [[nodiscard]] Diagnostics extrapolations(MatrixView queries) const;
  /// The rows are in the order of `columns_`. The answers go to `result` from row `first` on.
  void answer_part(MatrixView rows, Index first, Prediction& result) const;
  /// One row's answer, from its completions and their buckets' masses.
  [[nodiscard]] std::shared_ptr<const Distribution> number_answer(MatrixView completions,
                                                                  std::span<Floats> masses) const;

  const TabularNetwork* network_;
  std::vector<Index> columns_;  ///< The given columns, in the order in which all below takes them.
  Copies copies_;
  Support support_;
  Donors donors_;
  Timeline timeline_;
  LevelEffects levels_;
  TableEncoder table_;
  NoiseLimits noise_;

  std::vector<Range> ranges_;
  ContextCache cache_;
  std::shared_ptr<const Support> shared_support_;
  std::shared_ptr<const SupportedBuckets> buckets_;  ///< For regression without a trend.
};

}  // namespace posterity
