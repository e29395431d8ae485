// Describes each row to the network by the fits' opinions alone, so that no weight depends on the
// number or the order of the columns or of the classes.
#pragma once

#include "nn/layers.h"
#include "predict/learners/base_learners.h"

namespace posterity {

/// features.h names them.
inline constexpr int row_features = 80;
/// Where the features of a known row's own target begin.
inline constexpr int target_features_at = 66;
inline constexpr int class_features = 32;
/// An answer is the blend plus some learned multiple of each of this many corrections.
inline constexpr int corrections = 11;
/// The network attends to this many known rows at most. The fits and the summary rest on all.
inline constexpr Index max_context_rows = 128;

struct BucketShare {
  int bucket = 0;
  float share = 0;

  void store(Archive& archive);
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
  Floats errors;            ///< How far off each row's blend should be, in latent values.
  Floats least_deviations;  ///< Empty, or for each row the least `LatentSpread::deviation`.
  Floats widenings;         ///< Empty, or for each row a factor on its deviation after that.
  /// Where the upper tail starts to thin out, in mean absolute deviations of each answer.
  std::optional<float> upper_reach;
  /// The shares of the known rows around each row that lie on point masses: buckets in which
  /// several of them, and at least one in fifty, have the very same target.
  std::vector<std::vector<BucketShare>> point_masses;
};

class TableEncoder {
 public:
  TableEncoder() = default;
  /// As for `BaseLearners`.
  TableEncoder(const DataSet& known, Random random);

  /// Some known rows by `row_features`, their targets included.
  [[nodiscard]] const Floats& context() const { return context_; }
  /// The opinions may be those about the known rows, which are then described like new ones.
  [[nodiscard]] EncodedQueries encode(const Opinions& opinions) const;

  [[nodiscard]] const BaseLearners& learners() const { return learners_; }
  /// For regression: the typical size of the blend's errors, in latent values.
  [[nodiscard]] float typical_error() const { return error_; }
  /// For regression: whether a known row's target lies on a point mass.
  [[nodiscard]] bool is_on_point_mass(Index row) const {
    return share_of(point_masses_, buckets_[row]) > 0;
  }

  void store(Archive& archive, Index columns);

 private:
  /// How the blend and each fit did on a known row, or on average over some.
  struct Outcome {
    static constexpr int traits = 5;
    std::array<float, traits + num_quick_fits> values{};

    void store(Archive& archive);
  };
  class Writer;

  [[nodiscard]] Outcome number_outcome(Index row) const;
  [[nodiscard]] Outcome class_outcome(Index row) const;
  void summarise();
  /// Appends a row to `out`, with its corrections or else with its target.
  void describe(const Opinions& opinions, Index row, bool shows_target, EncodedQueries& out) const;
  void describe_number(const Opinions& opinions, Index row, Writer& features) const;
  void describe_classes(const Opinions& opinions, Index row, Writer& features) const;
  void add_class_outputs(const Opinions& opinions, Index row, EncodedQueries& out) const;
  void find_point_masses(std::span<const double> targets);
  [[nodiscard]] std::vector<BucketShare> point_masses_around(const Opinions& opinions,
                                                             Index row) const;

  BaseLearners learners_;
  float error_ = 1;
  float typical_variance_ = 0;
  std::vector<int> buckets_;  ///< Of the known targets.
  std::vector<BucketShare> point_masses_;
  std::vector<Outcome> outcomes_;
  Outcome mean_outcome_;
  Floats summary_;
  Floats context_;
};

}  // namespace posterity
