// Column names: keeping them apart, finding them, and reading what they say.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "table/body.h"

namespace posterity {

/// Gives each later copy of a name the first free suffix among "_2", "_3" and so on.
[[nodiscard]] std::vector<std::string> make_distinct(std::vector<std::string> names);

/// The lower-case words of a name: "customerID" and "Customer id" give "customer", "id".
[[nodiscard]] std::vector<std::string> words_of(std::string_view name);

/// A `list` is as for `is_one_of`.
[[nodiscard]] bool has_one_of(std::span<const std::string> words, std::string_view list);
[[nodiscard]] bool has_only(std::span<const std::string> words, std::string_view list);

/// The column called `name`, or else the only one that differs from it just in case and in what
/// stands between words.
[[nodiscard]] std::optional<Index> look_for_column(const TableBody& table, std::string_view name);
/// The same, or else throws InputError.
[[nodiscard]] Index find_column(const TableBody& table, std::string_view name);
/// The same for each name, in time that grows with the names and the columns, not their product.
[[nodiscard]] std::vector<Index> find_each_column(const TableBody& table,
                                                  std::span<const std::string> names);

/// Names that come from positions shift when a column is left out. So this throws InputError if
/// `table` has no header and lacks any but the last `targets` of the `known` columns of `source`,
/// or has more. `known` is empty if that table had a header.
void check_nameless_columns(const TableBody& table, std::span<const std::string> known,
                            std::span<const std::string> targets, std::string_view source);

}  // namespace posterity
