// The steps from a table's text to its numbers, which clustering and prediction share.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "table/roles.h"

namespace posterity {

/// Columns of numbers and their values.
struct Scan {
  std::vector<ScannedColumn> columns;
  Matrix values;

  /// Drops every column but those at the rising positions `kept`.
  void keep(const std::vector<Index>& kept);
};

[[nodiscard]] std::set<Index> find_columns(const TableBody& table,
                                           std::span<const std::string> names);

struct SplitColumns {
  Scan numbers;
  std::vector<Index> words;  ///< Positions in the table, rising.
};

/// Tells columns of numbers from columns of words. If any are `asked` for, they and no others
/// count as numbers.
[[nodiscard]] SplitColumns split_columns(const TableBody& table, const std::vector<Sample>& samples,
                                         const std::set<Index>& skipped,
                                         const std::set<Index>& asked = {});

/// Refuses stray cells, settles the decimal marks and blanks the codes that mean missing.
void clean(const TableBody& table, Scan& scan, std::vector<std::string>& warnings);

/// The position of each of a fit's columns, with a warning where the names differ.
[[nodiscard]] std::vector<Index> match_names(const TableBody& table,
                                             std::span<const std::string> names,
                                             std::vector<std::string>& warnings);

/// Reads and cleans the columns at `positions` as a fit read its `columns`.
[[nodiscard]] Scan scan_as_fitted(const TableBody& table, const std::vector<Sample>& samples,
                                  std::span<const NumberColumn> columns,
                                  std::span<const Index> positions,
                                  std::vector<std::string>& warnings, Need need = Need::optional);

/// A column that is partly numbers may be a measurement with many gaps, so the user must hear of
/// it.
void warn_of_mixture(const TableBody& table, Index position, const Sample& sample,
                     std::vector<std::string>& warnings);
void warn_of_unit(const NumberColumn& column, std::vector<std::string>& warnings);
void warn_of_empty_rows(const TableBody& table, MatrixView values,
                        std::vector<std::string>& warnings);

using LeftOut = std::map<Role, std::vector<std::string>>;

void warn_of_left_out(const LeftOut& left_out, std::vector<std::string>& warnings);

}  // namespace posterity
