#include "io/csv/summaries.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <map>

#include "io/csv/footer.h"
#include "io/text/notations.h"
#include "table/names.h"

namespace posterity {
namespace {

constexpr std::string_view totals =
    "total totals totale subtotal sum summe gesamt zwischensumme ergebnis gesamtergebnis all "
    "overall";
constexpr std::string_view means = "average avg mean mittelwert moyenne";
/// These are looked for only at the end of a table.
constexpr std::string_view other_statistics =
    "median min minimum max maximum sd std stdev deviation variance count";

/// A label stands in one of the first columns, and some columns after it are evidence enough.
constexpr Index label_columns = 3;
constexpr Index columns_checked = 12;
/// A total may span the subtotals of this many blocks.
constexpr Index most_blocks = 64;

struct Candidate {
  Index row = 0;
  std::string word;
  std::string label;
  bool agrees = false;
};

// Whether a word of the label starts with the first three letters of a summary's. Most do not, and
// this finds it out without splitting the label into words.
bool may_name_summary(std::string_view label) {
  const auto stem_at = [](std::string_view text, std::size_t at) {
    const auto letter = [&](std::size_t k) {
      return k < text.size() && is_letter(text[k]) ? static_cast<unsigned char>(text[k]) % 32U : 0U;
    };
    return letter(at) << 10U | letter(at + 1) << 5U | letter(at + 2);
  };
  const auto starts_word = [](std::string_view text, std::size_t at) {
    return is_letter(text[at]) &&
           (at == 0 || !is_letter(text[at - 1]) || text[at] != to_lower(text[at]));
  };
  static const auto stems = [&] {
    std::bitset<1U << 15U> all;
    for (const std::string_view list : {totals, means, other_statistics}) {
      for (std::size_t at = 0; at < list.size(); ++at) {
        if (starts_word(list, at)) all.set(stem_at(list, at));
      }
    }
    return all;
  }();
  for (std::size_t at = 0; at < label.size(); ++at) {
    if (starts_word(label, at) && stems[stem_at(label, at)]) return true;
  }
  return false;
}

bool is_empty_row(const TextTable& table, Index i) {
  for (FieldReader reader = table.row(i); !reader.done();) {
    if (!reader.next().trimmed().empty()) return false;
  }
  return true;
}

std::vector<Candidate> find_candidates(const TextTable& table) {
  // Where the first cells are numbers, one byte of each row settles the matter.
  Index labels_end = 0;
  for (Index j = 0; j < std::min(label_columns, table.columns()); ++j) {
    if (glance_at(table.cell(0, j), {}).kind == CellKind::word) labels_end = j + 1;
  }
  std::vector<Candidate> found;
  bool is_at_end = true;
  for (Index i = table.rows() - 1; i >= 0; --i) {
    const char first = table.text[table.row_starts[i]];
    if (labels_end == 0 && first >= '-' && first <= '9') {  // A minus, a point or a digit.
      is_at_end = false;
      continue;
    }
    FieldReader reader = table.row(i);
    for (Index j = 0; j < label_columns && !reader.done(); ++j) {
      const std::string_view label = reader.next().trimmed();
      std::string word = summary_word(label);
      if (!word.empty() && (is_at_end || !is_one_of(word, other_statistics))) {
        found.push_back({i, std::move(word), std::string(label)});
        break;
      }
      if (j + 1 >= labels_end && !label.empty()) break;
    }
    is_at_end = is_at_end && ((!found.empty() && found.back().row == i) || is_empty_row(table, i));
  }
  std::ranges::reverse(found);
  return found;
}

// One column of numbers, in which sums run over the rows that are no candidates.
class Figures {
 public:
  Figures(const StoredColumn& column, std::span<const Candidate> candidates)
      : values_(column.values) {
    if (column.type == ColumnType::text) {
      const NumberColumn format = guess_notation(column.levels, std::nullopt);
      for (double& value : values_) {
        if (!std::isnan(value))
          value = read_number(column.levels[static_cast<Index>(value)], format).value;
      }
    }
    std::vector<double> ordinary = values_;
    for (const Candidate& candidate : candidates) ordinary[candidate.row] = NAN;
    for (const double value : ordinary) {
      sums_.push_back(sums_.back() + (std::isnan(value) ? 0 : value));
      counts_.push_back(counts_.back() + (std::isnan(value) ? 0 : 1));
      if (!std::isnan(value)) sorted_.push_back(value);
    }
    extent_ = ValueRange::of(sorted_);
  }

  [[nodiscard]] bool has(Index row) const { return extent_.count > 0 && !std::isnan(values_[row]); }
  [[nodiscard]] bool lies_beyond(Index row) const {
    return values_[row] > extent_.high || values_[row] < extent_.low;
  }

  /// Whether the candidate's value is what its word makes of the rows from `first` to before `end`.
  [[nodiscard]] bool agrees(const Candidate& candidate, Index first, Index end) {
    const double value = values_[candidate.row];
    const double count = counts_[end] - counts_[first];
    const double sum = sums_[end] - sums_[first];
    const auto is_near = [&](double exact, double roundings = 1) {
      return std::abs(value - exact) <= roundings * rounding_of(value) + 1e-9 * std::abs(exact);
    };
    const std::string& word = candidate.word;
    // Each term of a sum was rounded too. A line of totals has means where a sum makes no sense.
    if (is_one_of(word, totals) && count > 0 &&
        is_near(sum, extent_.whole ? 0 : 1 + std::sqrt(count)))
      return true;
    if (count < 2) return false;
    if (!is_one_of(word, other_statistics)) return is_near(sum / count, extent_.whole ? 1 : 2);
    if (count < static_cast<double>(extent_.count)) return false;
    if (word == "count") return value == count;
    if (word.starts_with("min")) return value == extent_.low;
    if (word.starts_with("max")) return value == extent_.high;
    if (word == "median") {
      std::ranges::sort(sorted_);
      return is_near((sorted_[sorted_.size() / 2] + sorted_[(sorted_.size() - 1) / 2]) / 2);
    }
    double squares = 0;
    for (const double each : sorted_) squares += std::pow(each - sum / count, 2);
    const double power = word == "variance" ? 1 : 0.5;
    return is_near(std::pow(squares / count, power)) ||
           is_near(std::pow(squares / (count - 1), power));
  }

 private:
  // Half a unit of the last decimal that the value needs.
  static double rounding_of(double value) {
    double scale = 1;
    while (scale < 1e9 && std::abs(value * scale - std::round(value * scale)) > 1e-6) scale *= 10;
    return 0.5 / scale;
  }

  std::vector<double> values_;
  std::vector<double> sums_{0};  ///< Of the rows before each.
  std::vector<double> counts_{0};
  std::vector<double> sorted_;  ///< Once a median is asked for.
  ValueRange extent_;
};

std::vector<Figures> read_figures(const TextTable& table, std::span<const Candidate> candidates) {
  std::vector<Index> positions;
  FieldReader reader = table.row(candidates.back().row);
  for (Index j = 0; !reader.done() && std::ssize(positions) < columns_checked; ++j) {
    const std::array cell{reader.next().value()};
    if (read_number(cell[0], guess_notation(cell, std::nullopt)).is_number())
      positions.push_back(j);
  }
  std::vector<Figures> figures;
  for (const StoredColumn& column :
       table.fetch(positions, Table::max_rows, table.options.decimal)) {
    figures.emplace_back(column, candidates);
  }
  return figures;
}

// The share of the row's numbers for which `test` holds; 0 if it has none.
double share_of_figures(std::span<Figures> figures, Index row, const auto& test) {
  double filled = 0;
  double passed = 0;
  for (Figures& column : figures) {
    if (!column.has(row)) continue;
    ++filled;
    passed += test(column) ? 1 : 0;
  }
  return passed / std::max(filled, 1.0);
}

// With the rows back to an earlier candidate, those up to a later one, or all.
bool sums_up_a_block(std::span<Figures> figures, std::span<const Candidate> candidates, Index c,
                     Index rows) {
  const Candidate& candidate = candidates[c];
  const auto sums_up = [&](Index first, Index end) {
    const auto agrees = [&](Figures& column) { return column.agrees(candidate, first, end); };
    // An ordinary row is often near a mean, but seldom a sum that lies beyond every row.
    const auto is_sum = [&](Figures& column) {
      return column.lies_beyond(candidate.row) && agrees(column);
    };
    return share_of_figures(figures, candidate.row, agrees) > 0.5 ||
           share_of_figures(figures, candidate.row, is_sum) >= 0.5;
  };
  // A mean of one of many blocks would agree by chance.
  const Index reach = is_one_of(candidate.word, totals) ? most_blocks : 1;
  for (Index step = 1; step <= reach; ++step) {
    const Index above = c - step;
    const Index below = c + step;
    if (above >= -1 && sums_up(above < 0 ? 0 : candidates[above].row, candidate.row)) return true;
    if (below <= std::ssize(candidates) &&
        sums_up(candidate.row, below == std::ssize(candidates) ? rows : candidates[below].row)) {
      return true;
    }
  }
  return sums_up(0, rows);
}

// A last row, or a total, that stays a row though its label names a summary.
void doubt(TextTable& table, const Candidate& candidate, std::span<Figures> figures) {
  const std::size_t start = table.row_starts[candidate.row];
  Index next = candidate.row + 1;
  while (next < table.rows() && is_empty_row(table, next)) ++next;
  const bool is_last = next == table.rows() && !table.has_more;
  const Setting skip_it{"skip_footer",
                        std::to_string(lines_from(table.text, start) + table.lines_dropped)};
  // "All" is as often a level like any other.
  const bool is_bare_total =
      candidate.word != "all" &&
      has_only(words_of(candidate.label), fmt::format("{} grand overall sub", totals));
  // In a part of a long file, the rows that a subtotal sums up may lie in other parts.
  const bool is_in_part = table.has_more || table.lines_before > 0;
  if ((is_bare_total || (is_in_part && is_one_of(candidate.word, totals))) &&
      share_of_figures(figures, candidate.row, [&](const Figures& column) {
        return column.lies_beyond(candidate.row);
      }) > 0.5) {
    Diagnostic unsure("ambiguous_total",
                      fmt::format("the row {} lies beyond all others, but is not their sum.\n",
                                  in_quotes(candidate.label)),
                      table.place(start));
    unsure.advice.push_back(is_last ? Advice{"To skip it, pass {}.", {skip_it}}
                                    : Advice{"If it is no row, remove it.", {}});
    throw InputError(std::move(unsure).advise(
        "To keep it, pass {}.", {{"skip_footer", std::to_string(table.lines_dropped)}}));
  }
  if (!is_last || table.text.find(candidate.label, table.row_starts[0]) < start) return;
  table.warnings.push_back(Diagnostic("doubtful_summary", fmt::format("Line {} was read as a row.",
                                                                      table.line_at(start)))
                               .advise("If it sums up the others, pass {}.", {skip_it}));
}

}  // namespace

std::string summary_word(std::string_view label) {
  constexpr std::size_t longest_label = 60;
  if (label.size() > longest_label || !may_name_summary(label)) return "";
  const std::vector<std::string> words = words_of(label);
  for (const std::string_view list : {totals, means, other_statistics}) {
    const auto word =
        std::ranges::find_if(words, [&](const std::string& each) { return is_one_of(each, list); });
    if (word != words.end() && words.size() <= 4) return *word;
  }
  return "";
}

void drop_summaries(TextTable& table) {
  if (table.rows() < 2) return;
  std::vector<Candidate> candidates = find_candidates(table);
  // Subtotals are at most one row in two, and a grand total comes on top.
  if (candidates.empty() || 2 * std::ssize(candidates) > table.rows() + 8) return;
  std::vector<Figures> figures = read_figures(table, candidates);

  // A word that is a level, as "Average" is of a grade, agrees now and then by chance.
  std::map<std::string, Index> lead;
  constexpr Index hopeless = -20;
  for (Index c = 0; c < std::ssize(candidates); ++c) {
    Candidate& candidate = candidates[c];
    if (lead[candidate.word] < hopeless) continue;
    candidate.agrees = sums_up_a_block(figures, candidates, c, table.rows());
    lead[candidate.word] += candidate.agrees ? 1 : -2;
  }
  std::vector<bool> dropped(table.rows());
  for (const Candidate& candidate : candidates) {
    dropped[candidate.row] = candidate.agrees && lead[candidate.word] > 0;
    if (!dropped[candidate.row]) doubt(table, candidate, figures);
  }
  const auto count = std::ranges::count(dropped, true);
  if (count == 0) return;
  const Index first = std::ranges::find(dropped, true) - dropped.begin();
  table.warnings.push_back(
      Diagnostic("skipped_summaries",
                 fmt::format("Skipped {} of totals or the like, from line {} on.",
                             counted(count, "line"), table.line_at(table.row_starts[first])))
          .advise("To read them as rows, pass {}.",
                  {{"skip_footer", std::to_string(table.lines_dropped)}}));

  // Lines of bare separators are rows, unless they set a summary apart.
  for (Index i = table.rows() - 1; i-- > 0;)
    dropped[i] = dropped[i] || (dropped[i + 1] && is_empty_row(table, i));
  for (Index i = 1; i < table.rows(); ++i)
    dropped[i] = dropped[i] || (dropped[i - 1] && is_empty_row(table, i));
  Index row = 0;
  std::erase_if(table.row_starts, [&](std::size_t /*start*/) { return dropped[row++]; });
}

}  // namespace posterity
