// The Cluster-PFN paper's own network, with a token for each row. src/train/row_network.h is its
// twin for learning.
#pragma once

#include <string_view>

#include "nn/transformer.h"
#include "posterity/cluster.h"
#include "posterity/priors.h"

namespace posterity {

/// What the encoders below write, in that order, as a model file names it. One that names nothing
/// reads the same.
inline constexpr std::string_view row_network_features = "unit_box_cells given_count";

struct RowSettings {
  ModelCard card;
  int min_columns = 1;
  GaussianPrior prior;
  TransformerShape shape;

  /// The columns padded with zeros, then the given count as one of 0 .. max_clusters.
  [[nodiscard]] int features() const { return card.max_columns + card.max_clusters + 1; }
};

/// Throws InputError for an entry that is absent or out of range.
[[nodiscard]] RowSettings read_row_settings(const Metadata& metadata);

/// Each column's least value and its range, which map it to [0, 1].
struct UnitBox {
  std::vector<double> low;
  std::vector<double> range;

  /// Of the observed cells.
  explicit UnitBox(MatrixView points);
  /// A missing cell stays NaN, and a column that does not vary becomes 0.
  [[nodiscard]] double operator()(double value, Index column) const;
};

/// Appends the features of rows, with -2 for a missing cell. `count` is 0 if none is given.
void encode_table_rows(const RowSettings& settings, const UnitBox& box, MatrixView points,
                       int count, Floats& out);
/// Appends the features of the count token, whose columns are all -1.
void encode_count_token(const RowSettings& settings, int count, Floats& out);

/// Rows see each other. The count token is a query: it sees the rows, and no row sees it.
class RowNetwork {
 public:
  RowNetwork(const RowSettings& settings, const ParameterSource& source,
             Arithmetic arithmetic = Arithmetic::float32);

  [[nodiscard]] ContextCache read(const Floats& features, const ReadContext& options = {}) const;
  /// Tokens by `outputs`: logits of a row's label, or for the count token of the count less one.
  /// A row that was read gets the same answer as it would have had among the context.
  [[nodiscard]] Floats answer(const ContextCache& cache, const Floats& features) const;
  [[nodiscard]] int outputs() const { return outputs_; }

 private:
  int outputs_;
  Linear embed_;
  Transformer transformer_;
  Linear head_;
};

}  // namespace posterity
