// A table of delimited text: the text itself, and where each row starts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/csv/fields.h"
#include "table/body.h"

namespace posterity {

class TextTable final : public TableBody {
 public:
  using TableBody::place;
  using TableBody::TableBody;

  [[nodiscard]] Index rows() const override { return std::ssize(row_starts); }
  [[nodiscard]] std::string cell(Index row, Index column) const override;
  [[nodiscard]] std::vector<StoredColumn> fetch(Positions positions, Index most_spellings,
                                                std::optional<char> decimal) const override;
  [[nodiscard]] std::vector<StoredColumn> spell(Positions positions,
                                                Index most_spellings) const override;
  [[nodiscard]] bool loses_spelling(const StoredColumn& column) const override;
  [[nodiscard]] std::shared_ptr<const TableBody> only(std::span<const Index> rows) const override;
  [[nodiscard]] Place place_of_row(Index row) const override;

  void advise_on_row(Index row, Diagnostic& fault) const override;

  [[nodiscard]] FieldReader row(Index i) const {
    return {std::string_view(text).substr(row_starts[i]), separator};
  }
  /// Counts from 1, in time proportional to `offset`: for messages only.
  [[nodiscard]] Index line_at(std::size_t offset) const;
  [[nodiscard]] Place place(std::size_t offset) const { return {source, line_at(offset)}; }

  std::string text;  ///< UTF-8, in which every line ends with a line feed.
  std::vector<std::size_t> row_starts;
  Index lines_dropped = 0;  ///< From the end of `text`.
  /// For a part of a long file: the lines before `text`, and whether any come after it.
  Index lines_before = 0;
  bool has_more = false;
};

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

}  // namespace posterity
