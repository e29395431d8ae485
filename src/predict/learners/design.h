// Turns a table's columns into the terms that the fits work on.
#pragma once

#include <vector>

#include "kernels/panels.h"
#include "posterity/data_set.h"
#include "predict/learners/screening.h"
#include "transform/warp.h"

namespace posterity {

/// Some rows of a table as terms by rows. Term 0 is constant, and the others have mean 0 on the
/// known rows. First come the coordinates, in which distances and trees are taken: warped numbers,
/// and indicators of levels and of missing cells. Then come the warped numbers as they were
/// before, and last the ramps, which let an additive model bend.
struct Design {
  Panel terms;
  /// The row and the column of each cell that is missing or of an unknown level.
  std::vector<std::pair<Index, Index>> unknown;
  /// How far each row's numbers lie outside the known ranges, in spreads.
  std::vector<float> outside;
};

/// Whether so many of the known rows lack a column's cell that the fits can learn what it means.
[[nodiscard]] constexpr bool are_gaps_learned(Index gaps, Index rows) {
  return gaps > rows / 200 + 1;
}

class DesignCoder {
 public:
  DesignCoder() = default;
  /// `targets` are outputs by known rows, centred. They serve to screen a wide table, and for
  /// categories with more levels than can have indicators, which also get their level's mean
  /// target. Without `bends` there are no ramps.
  DesignCoder(const DataSet& known, const Panel& targets, bool bends = true);

  /// With `known`, these are the known rows, and a level's mean comes from other rows than its own.
  [[nodiscard]] Design code(MatrixView inputs, bool known = false) const;
  /// Codes the known rows, and sets the means that are taken from all terms from now on.
  [[nodiscard]] Design centre(MatrixView inputs);

  /// Terms 1 to this one, less one, are the coordinates.
  [[nodiscard]] Index coordinates_end() const { return coordinates_end_; }
  [[nodiscard]] Index ramps_begin() const { return ramps_begin_; }
  /// For each term: terms with the same number share a prior variance and a length scale.
  [[nodiscard]] const std::vector<int>& groups() const { return groups_; }
  /// For each term, the column whose value it stands for, or -1.
  [[nodiscard]] const std::vector<Index>& owners() const { return owners_; }
  [[nodiscard]] Index useful_columns() const {
    return std::ssize(numbers_) + std::ssize(categories_);
  }
  [[nodiscard]] Index num_terms() const { return std::ssize(groups_); }

  /// Whether the targets had a part in choosing or making the terms.
  [[nodiscard]] bool has_seen_targets() const;

  /// `columns` is the width of the rows that it will code.
  void store(Archive& archive, Index columns);

 private:
  /// (warp(x) - mean) / sd, with the far tails drawn in.
  struct Scaling {
    Warp warp;
    double mean = 0;
    double sd = 1;
    Index term = 0;

    Scaling() = default;
    Scaling(Warp chosen, std::span<const double> sorted);
    [[nodiscard]] float operator()(double x) const;
    void store(Archive& archive);
  };
  struct Number {
    Index column = 0;
    Units units;
    double low = 0;
    double high = 0;
    std::vector<Scaling> scalings;  ///< The coordinate, and the plain number if that is warped.
    std::vector<double> knots;      ///< A ramp rises from each to the next.
    Index first_ramp = 0;

    void store(Archive& archive);
  };
  struct Level {
    double code = 0;
    Index count = 0;
    Index term = 0;            ///< 0 for a level without an indicator.
    std::vector<float> means;  ///< Outputs by folds, each without that fold; the last has all rows.

    void store(Archive& archive);
  };
  struct Category {
    Index column = 0;
    std::vector<Level> levels;  ///< By rising code.
    Index first_mean = 0;
    Index means = 0;

    [[nodiscard]] Index find(double code) const;
    void store(Archive& archive);
  };
  struct Gap {
    Index column = 0;
    Index term = 0;

    void store(Archive& archive);
  };

  void add_number(Index column, std::vector<double> sorted, Index ramps);
  void add_indicators(const DataSet& known, const Panel& targets);
  void add_level_means(Category& category, const DataSet& known, const Panel& targets);
  /// Appends a group of terms, and returns the position of the first.
  Index add_terms(Index count, Index owner);

  std::vector<Number> numbers_;
  std::vector<Category> categories_;
  std::vector<Gap> gaps_;
  DenseScores dense_;
  Index first_dense_ = 0;
  std::vector<int> groups_{0};
  std::vector<Index> owners_{-1};
  std::vector<float> means_;
  Index coordinates_end_ = 1;
  Index ramps_begin_ = 1;
};

}  // namespace posterity
