// A table whose source states the types: a frame, a sheet or a Parquet file.
#pragma once

#include "table/body.h"

namespace posterity {

class StatedTable : public TableBody {
 public:
  /// Throws InputError unless the columns have one length, and each code has its level.
  StatedTable(std::vector<Column> columns, std::string source, ReadOptions options);

  [[nodiscard]] Index rows() const override;
  [[nodiscard]] std::string cell(Index row, Index column) const override;
  [[nodiscard]] std::vector<StoredColumn> fetch(Positions positions, Index most_spellings,
                                                std::optional<char> decimal) const override;
  [[nodiscard]] std::vector<StoredColumn> spell(Positions positions,
                                                Index most_spellings) const override;
  [[nodiscard]] std::shared_ptr<const TableBody> only(std::span<const Index> rows) const override;
  [[nodiscard]] Place place_of_row(Index row) const override;

  std::vector<Column> stated;
  /// What messages call each row. If it is empty, they count from 0.
  std::vector<Index> row_numbers;
};

/// As in ISO 8601, without a time of midnight: 2024-01-31 or 2024-01-31 10:30:00.
[[nodiscard]] std::string time_text(double seconds);

}  // namespace posterity
