// Takes columns out of the text: as numbers where they hold nothing else, and otherwise as spelled.
#include "io/csv/text_table.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/context.h"
#include "base/memory.h"
#include "io/csv/footer.h"
#include "io/csv/plain_number.h"
#include "kernels/short_numbers.h"

namespace posterity {
namespace {

// Of rows spread evenly over the table. It only spares the scan columns that plainly hold words.
std::vector<Tally> tally_sample(const TextTable& table, Positions positions) {
  const Index count = std::min<Index>(table.rows(), 20);
  std::vector<Tally> tallies(positions.size());
  for (Index i = 0; i < count; ++i) {
    FieldReader reader = table.row(i * table.rows() / count);
    for (Index k = 0, position = 0; k < std::ssize(positions); ++position) {
      const std::string_view text = reader.next().trimmed();
      if (position != positions[k]) continue;
      const bool is_gap = std::ranges::count(table.options.missing, text) > 0;
      tallies[k++].add(is_gap ? CellKind::missing : read_cell(text).kind, i);
    }
  }
  return tallies;
}

// Some rows, read column by column. That keeps all that concerns a column in registers.
class Tile {
 public:
  /// Their text stays in the first cache, and a count of their cells fits in a byte.
  static constexpr Index most_rows = ShortNumbers::most_cells;

  Tile(const TextTable& table, Index first, Index end)
      : table_(table), first_(first), rows_(end - first) {
    for (Index r = 0; r < rows_; ++r) next_[r] = table.text.data() + table.row_starts[first + r];
    roomy_rows_ = rows_;
    const auto has_room = [&](Index i) {
      return i + 1 < table.rows() &&
             table.row_starts[i + 1] + plain_number_overrun <= table.text.size();
    };
    while (roomy_rows_ > 0 && !has_room(first + roomy_rows_ - 1)) --roomy_rows_;
  }

  void skip(Index columns) {
    for (Index r = 0; r < rows_ && columns > 0; ++r) {
      FieldReader fields = reader(r);
      fields.skip(columns);
      next_[r] = fields.position();
    }
  }

  void read(StoredColumn& column, Tally& tally) {
    const char decimal = column.decimal;
    // A number that is declared missing is blanked later, by its value.
    const Index quick_rows = decimal != table_.separator ? roomy_rows_ : 0;
    const Index short_rows = quick_rows > 0 && starts_short(decimal) ? quick_rows : 0;
    ShortNumbers numbers;
    read_short_numbers(std::span(next_).first(short_rows), decimal, table_.separator, numbers);
    // The first cell of each shape is read as any other, and says all that is tallied of the rest.
    std::array<CellKind, ShortNumbers::most_shapes> kinds_of_shapes{};
    double* values = column.values.data() + first_;
    std::array<CellKind, most_rows> kinds{};
    std::uint64_t counts = 0;
    Tally zeros;
    for (Index r = 0; r < rows_; ++r) {
      const std::uint64_t shape = r < short_rows ? numbers.shapes[r] : 0;
      Cell cell{kinds_of_shapes[shape]};
      if (cell.is_number()) {
        cell.value = numbers.values[r];
        next_[r] += numbers.lengths[r] + 1;
      } else {
        cell = read_one(r, r < quick_rows, decimal, zeros);
        if (shape != 0) kinds_of_shapes[shape] = cell.kind;
      }
      values[r] = cell.value;
      kinds[r] = cell.kind;
      counts += std::uint64_t{1} << (8U * static_cast<unsigned>(cell.kind));
    }
    tally.add(zeros);
    for (int k = 0; counts != 0; ++k, counts >>= 8U) {
      const auto kind = static_cast<CellKind>(k);
      const bool is_first = tally.count(kind) == 0 && counts % 256 > 0;
      tally.add(kind, is_first ? first_ + (std::ranges::find(kinds, kind) - kinds.begin()) : 0,
                static_cast<Index>(counts % 256));
    }
  }

 private:
  [[nodiscard]] FieldReader reader(Index r) const {
    return {{next_[r], table_.text.data() + table_.text.size()}, table_.separator};
  }

  // A guess at the whole column.
  [[nodiscard]] bool starts_short(char decimal) const {
    const char* end = read_plain_number(next_[0], decimal).end;
    return end == nullptr || end - next_[0] <= ShortNumbers::longest;
  }

  Cell read_one(Index r, bool has_room, char decimal, Tally& tally) {
    const char* start = next_[r];
    const auto [cell, stop] = has_room ? read_plain_number(start, decimal) : PlainNumber{};
    // A carriage return stands only before a line feed.
    if (stop == nullptr || (*stop != table_.separator && *stop != '\n' && *stop != '\r'))
        [[unlikely]] {
      return read_slowly(r, decimal, tally);
    }
    next_[r] = stop + 1;
    tally.note_zeros(cell.kind, {start, stop});
    return cell;
  }

  [[gnu::noinline]] Cell read_slowly(Index r, char decimal, Tally& tally) {
    FieldReader fields = reader(r);
    const std::string_view text = fields.next().trimmed();
    next_[r] = fields.position();
    if (std::ranges::count(table_.options.missing, text) > 0) return {};
    const Cell cell = read_cell(text, decimal);
    if (cell.is_number()) tally.note_zeros(cell.kind, text);
    return cell;
  }

  const TextTable& table_;
  Index first_;
  Index rows_;
  Index roomy_rows_;  ///< Those beyond whose end a number's reader may look.
  std::array<const char*, most_rows> next_{};  ///< Each row's next cell.
};

// Fills in the values and the tally of each column, by its position. Null ones are skipped.
void scan_numbers(const TextTable& table, std::span<StoredColumn* const> columns) {
  const Index width = std::ssize(columns);
  // Memory that this thread asks for comes back to it, for the arrays that follow.
  for (StoredColumn* column : columns) {
    if (column != nullptr) reserve_large(column->values, table.rows());
  }
  parallel_for(width, table.rows() * width > cells_per_block ? Context::threads() : 1,
               [&](Index j) {
                 if (columns[j] != nullptr) columns[j]->values.resize(table.rows());
               });
  const Index block_rows = std::max(4 * Tile::most_rows, cells_per_block / table.columns());
  std::vector<std::vector<Tally>> tallies((table.rows() + block_rows - 1) / block_rows);
  parallel_for(std::ssize(tallies), [&](Index block) {
    std::vector<Tally> tally(width);
    const Index end = std::min(table.rows(), (block + 1) * block_rows);
    for (Index first = block * block_rows; first < end; first += Tile::most_rows) {
      Tile tile(table, first, std::min(end, first + Tile::most_rows));
      for (Index j = 0, next = 0; j < width; ++j) {
        if (columns[j] == nullptr) continue;
        tile.skip(j - std::exchange(next, j + 1));
        tile.read(*columns[j], tally[j]);
      }
    }
    tallies[block] = std::move(tally);
  });
  for (const std::vector<Tally>& block : tallies) {
    for (Index j = 0; j < width; ++j) {
      if (columns[j] != nullptr) columns[j]->tally.add(block[j]);
    }
  }
}

// In one pass over the rows, which ends when every column has too many spellings.
void spell_together(const TextTable& table, Positions positions, Index most_spellings,
                    std::span<StoredColumn> columns) {
  std::vector<std::unordered_map<std::string_view, double>> codes(columns.size());
  Index remaining = std::ssize(columns);
  for (Index i = 0; i < table.rows() && remaining > 0; ++i) {
    if (i % 4096 == 0) Context::poll();
    FieldReader reader = table.row(i);
    for (Index k = 0, position = 0; k < std::ssize(columns); ++k) {
      StoredColumn& column = columns[k];
      if (column.is_cut) continue;
      reader.skip(positions[k] - position);
      position = positions[k] + 1;
      const Field field = reader.next();
      const std::string_view text = field.trimmed();
      const auto [entry, is_new] = codes[k].try_emplace(text, NAN);
      if (is_new && !text.empty()) {
        entry->second = static_cast<double>(column.levels.size());
        column.levels.push_back(field.value());
        column.is_cut = std::ssize(column.levels) > most_spellings;
        remaining -= column.is_cut ? 1 : 0;
      }
      column.values.push_back(entry->second);
    }
  }
}

}  // namespace

std::vector<StoredColumn> TextTable::fetch(Positions positions, Index most_spellings,
                                           std::optional<char> decimal) const {
  const std::vector<Tally> samples = tally_sample(*this, positions);
  std::vector<StoredColumn> fetched(positions.size());
  std::vector<StoredColumn*> numbers;
  for (std::size_t k = 0; k < positions.size(); ++k) {
    fetched[k] = {{names[positions[k]]}, samples[k]};
    if (samples[k].count(CellKind::word) > 0) continue;
    // Only a first guess at the mark, which saves a second pass where it is right.
    const bool has_commas = samples[k].count(CellKind::comma) > 0 ||
                            (separator == ';' && samples[k].count(CellKind::point) == 0);
    fetched[k].decimal = decimal.value_or(has_commas ? ',' : '.');
    fetched[k].tally = {};
    numbers.resize(positions[k] + 1);
    numbers.back() = &fetched[k];
  }
  if (!numbers.empty()) scan_numbers(*this, numbers);

  const auto has_words = [&](std::size_t k) { return fetched[k].tally.count(CellKind::word) > 0; };
  std::vector<Index> wordy;
  for (std::size_t k = 0; k < positions.size(); ++k) {
    if (has_words(k)) wordy.push_back(positions[k]);
  }
  std::vector<StoredColumn> spelled = spell(wordy, most_spellings);
  for (std::size_t k = 0, next = 0; k < positions.size(); ++k) {
    if (has_words(k)) fetched[k] = std::move(spelled[next++]);
  }
  return fetched;
}

std::vector<StoredColumn> TextTable::spell(Positions positions, Index most_spellings) const {
  std::vector<StoredColumn> columns;
  for (const Index j : positions) columns.push_back({{names[j], ColumnType::text}});
  const Index count = std::ssize(positions);
  const Index parts =
      std::min<Index>(count, rows() * count > cells_per_block ? Context::threads() : 1);
  parallel_for(parts, [&](Index part) {
    const Index first = part * count / parts;
    const Index size = (part + 1) * count / parts - first;
    spell_together(*this, positions.subspan(first, size), most_spellings,
                   std::span(columns).subspan(first, size));
  });
  return columns;
}

bool TextTable::loses_spelling(const StoredColumn& column) const {
  if (column.type != ColumnType::number) return false;
  using enum CellKind;
  const Tally& tally = column.tally;
  const bool is_comma = column.decimal == ',';
  const bool is_settled =
      options.decimal || tally.count(is_comma ? comma : point) > 0 ||
      (tally.count(unsure_comma) == 0 && (!is_comma || tally.count(unsure_point) == 0));
  const auto is_inexact = [](double value) { return std::abs(value) >= least_inexact; };
  return !is_settled || tally.count(is_comma ? point : comma) > 0 || tally.padded_digits > 0 ||
         tally.count(infinite) > 0 ||
         (tally.count(plain) == tally.numbers() && std::ranges::any_of(column.values, is_inexact));
}

std::string TextTable::cell(Index row, Index column) const {
  FieldReader reader = this->row(row);
  reader.skip(column);
  return reader.next().value();
}

std::shared_ptr<const TableBody> TextTable::only(std::span<const Index> rows) const {
  auto fewer = std::make_shared<TextTable>(*this);
  fewer->row_starts.clear();
  for (const Index i : rows) fewer->row_starts.push_back(row_starts[i]);
  return fewer;
}

Place TextTable::place_of_row(Index row) const { return {.line = line_at(row_starts[row])}; }

void TextTable::advise_on_row(Index row, Diagnostic& fault) const {
  if (row > 0 || lines_before > 0) return advise_on_footer(*this, row_starts[row], fault);
  fault.advice.push_back(
      {"If the line names the columns, pass {} {}.",
       {{"skip", std::to_string(line_at(row_starts[0]) - 1)}, {"header", "true"}}});
}

Index TextTable::line_at(std::size_t offset) const {
  return std::ranges::count(std::string_view(text).substr(0, offset), '\n') + 1 + lines_before;
}

}  // namespace posterity
