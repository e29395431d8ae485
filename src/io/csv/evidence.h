// Tells names from data by what stands in the columns that hold numbers further down.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/csv/top.h"
#include "io/text/cells.h"

namespace posterity {

/// Each question is about record `i` of `top`, which must outlive this.
class Evidence {
 public:
  Evidence(const Top& top, std::span<const std::string> missing);

  /// How many numbers, or words, the record has in the columns of numbers.
  [[nodiscard]] Index numbers(Index i) const;
  [[nodiscard]] Index words(Index i) const;

  /// The first record of numbers that no line of names follows closely; else the end.
  [[nodiscard]] Index first_data() const;
  /// Whether no column of numbers is blank in it, but for the first, which may hold row names.
  [[nodiscard]] bool names_every_column(Index i) const;
  /// Whether it has words above numbers, and each is a unit such as mm, g/l or [anything].
  [[nodiscard]] bool holds_units(Index i) const;
  /// The last record that belongs to the header at `i`: units, questions or a survey's import
  /// codes.
  [[nodiscard]] Index end_of_header(Index i) const;
  /// The line of codes that Qualtrics writes below the names and the questions.
  [[nodiscard]] std::optional<Index> import_codes() const;
  /// Whether a bare NA stands among numbers or among quoted texts, as R writes a gap.
  [[nodiscard]] bool writes_na() const;
  /// Whether a number in the last records has what can only be a decimal point.
  [[nodiscard]] bool writes_points() const;
  /// Whether its numbers name columns, as years, doses or wavelengths do: they are in order, and
  /// unlike the numbers below them.
  [[nodiscard]] bool has_numbers_as_names(Index i) const;

 private:
  [[nodiscard]] Cell at(Index i, Index j) const;
  [[nodiscard]] std::string_view text_at(Index i, Index j) const;
  [[nodiscard]] std::vector<double> values_below(Index i, Index j) const;
  [[nodiscard]] bool describes_columns(Index i) const;
  [[nodiscard]] bool stands_out(Index i, Index j) const;
  [[nodiscard]] bool counts_columns(Index i, std::span<const Index> columns) const;

  const Top& top_;
  std::vector<std::vector<Cell>> cells_;
  std::vector<Index> numeric_;
};

}  // namespace posterity
