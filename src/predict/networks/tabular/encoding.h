// Describes each row to the network by the fits' opinions alone, so that no weight depends on the
// number or the order of the columns or of the classes.
#pragma once

#include "nn/layers.h"
#include "predict/learners/base_learners.h"

namespace posterity {

inline constexpr int row_features = 80;
inline constexpr int class_features = 32;
/// An answer is the blend plus some learned multiple of each of this many corrections.
inline constexpr int corrections = 11;
/// The network attends to this many known rows at most. The fits and the summary rest on all.
inline constexpr Index max_context_rows = 128;

struct BucketShare {
  int bucket = 0;
  float share = 0;
};

[[nodiscard]] float share_of(std::span<const BucketShare> point_masses, int bucket);
[[nodiscard]] float total_share(std::span<const BucketShare> point_masses);

/// An output is a row for regression, and each class of each row for classification.
struct EncodedQueries {
  Floats rows;         ///< Rows by `row_features`.
  Floats classes;      ///< Outputs by `class_features`, for classification.
  Floats blend;        ///< For each output.
  Floats corrections;  ///< Outputs by `corrections`.
  // For regression.
  Floats errors;  ///< How far off each row's blend should be, in latent values.
  /// The shares of the known rows around each row that lie on point masses: buckets in which
  /// several of them, and at least one in fifty, have the very same target.
  std::vector<std::vector<BucketShare>> point_masses;
};

class TableEncoder {
 public:
  /// As for `BaseLearners`.
  TableEncoder(const DataSet& known, Random random);

  /// The first known rows by `row_features`, their targets included.
  [[nodiscard]] const Floats& context() const { return context_; }
  [[nodiscard]] EncodedQueries encode(const Opinions& opinions) const;

  [[nodiscard]] const BaseLearners& learners() const { return learners_; }

 private:
  /// How the blend and each fit did on a known row, or on average over some.
  struct Outcome {
    static constexpr int traits = 5;
    std::array<float, traits + num_fits> values{};
  };
  class Writer;

  [[nodiscard]] Outcome number_outcome(Index row) const;
  [[nodiscard]] Outcome class_outcome(Index row) const;
  void summarise();
  /// Appends a row to `out`, with its corrections unless it is a known one.
  void describe(const Opinions& opinions, Index row, EncodedQueries& out) const;
  void describe_number(const Opinions& opinions, Index row, Writer& features) const;
  void describe_classes(const Opinions& opinions, Index row, Writer& features) const;
  void add_class_outputs(const Opinions& opinions, Index row, EncodedQueries& out) const;
  void find_point_masses(std::span<const double> targets);
  [[nodiscard]] std::vector<BucketShare> point_masses_around(const Opinions& opinions,
                                                             Index row) const;

  BaseLearners learners_;
  float error_ = 1;  ///< The typical size of the blend's errors.
  float typical_variance_ = 0;
  std::vector<int> buckets_;  ///< Of the known targets.
  std::vector<BucketShare> point_masses_;
  std::vector<Outcome> outcomes_;
  Outcome mean_outcome_;
  Floats summary_;
  Floats context_;
};

}  // namespace posterity
