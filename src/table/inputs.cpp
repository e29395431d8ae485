// Chooses the inputs of a prediction.
#include "table/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "table/categories.h"

namespace posterity {
namespace {

constexpr Index max_levels = 1000;
constexpr Index few_levels = 10;

bool is_empty(const ScannedColumn& column) { return column.tally.numbers() == 0; }

// Sorts the columns of a table into inputs and what is left out.
class Chooser {
 public:
  Chooser(const TableBody& table, const PredictCard& model, bool are_named)
      : table_(table), model_(model), samples_(sample_columns(table)), are_named_(are_named) {}

  void add_declared(const std::set<Index>& positions) {
    for (const auto& [position, category] : categories_at(table_, positions, LetterCase::ignored)) {
      add_category(category, position, true);
    }
  }

  void add_all_but(const std::set<Index>& skipped) {
    auto [numbers, words] = split_columns(table_, samples_, skipped);
    add_words(words);
    add_numbers(std::move(numbers));
  }

  [[nodiscard]] Inputs finish() && {
    warn_of_left_out(left_out_, warnings_);
    if (!refused_.empty()) {
      warnings_.push_back(fmt::format("Left out {}, since the {} model takes no categories.",
                                      in_quotes(refused_), printable(model_.name)));
    }
    if (chosen_.empty()) {
      std::string message = table_.source + " has no column to predict from.";
      for (const std::string& warning : warnings_) message += '\n' + warning;
      throw InputError(message);
    }
    std::ranges::sort(chosen_, {}, &ReadVariable::position);
    Inputs inputs{Matrix(table_.rows(), std::ssize(chosen_)), {}, std::move(warnings_)};
    std::vector<Index> positions;
    for (ReadVariable& column : chosen_) {
      const Index j = std::ssize(positions);
      for (Index i = 0; i < table_.rows(); ++i) inputs.values(i, j) = column.values[i];
      inputs.columns.push_back(std::move(column.variable));
      positions.push_back(column.position);
    }
    require_complete(table_, inputs.values, positions, model_);
    return inputs;
  }

 private:
  void add_category(const Category& category, Index position, bool is_asked_for) {
    if (category.levels.empty()) {
      left_out_[Role::empty].push_back(category.name);
    } else if (model_.categories) {
      std::ranges::copy(category.warnings, std::back_inserter(warnings_));
      chosen_.push_back(as_variable(category, position));
    } else if (is_asked_for) {
      throw InputError(fmt::format(
          "{}: column {} holds categories such as {}, and the {} model takes only numbers.",
          table_.source, in_quotes(category.name), in_quotes(category.levels.front()),
          printable(model_.name)));
    } else {
      refused_.push_back(category.name);
    }
  }

  void add_words(const std::vector<Index>& positions) {
    const auto categories =
        read_categories(table_, positions, are_named_ ? Table::max_rows : max_levels);
    for (Index c = 0; c < std::ssize(positions); ++c) {
      const Index position = positions[c];
      const std::optional<Category>& category = categories[c];
      const Role role = role_of_words(samples_[position], category);
      // In a short table, even a few levels are not used twice each.
      const bool is_short =
          role == Role::text && category && std::ssize(category->levels) <= few_levels &&
          std::ssize(category->levels) < table_.rows() - std::ranges::count(category->codes, -1);
      warn_of_mixture(table_, position, samples_[position], warnings_);
      if (are_named_ || role == Role::category || is_short) {
        add_category(*category, position, are_named_);
      } else {
        left_out_[role].push_back(table_.names[position]);
      }
    }
  }

  [[nodiscard]] Verdict judge(const Scan& scan, Index j) const {
    const ScannedColumn& column = scan.columns[j];
    if (is_empty(column) && column.tally.count(CellKind::infinite) == 0) return {Role::empty};
    if (are_named_) return {};
    const Verdict verdict = role_of_numbers(table_, column, samples_[column.position], scan.values,
                                            j, Purpose::prediction);
    // Where a prior has units, a constant says how far the new rows lie from the known ones.
    const bool is_constant = takes_any_table() && column.tally.low == column.tally.high &&
                             column.tally.numbers() == table_.rows() && table_.rows() > 1;
    return verdict.role == Role::measurement && is_constant ? Verdict{Role::constant} : verdict;
  }

  void add_numbers(Scan scan) {
    std::vector<Verdict> verdicts(scan.columns.size());
    for (Index j = 0; j < std::ssize(verdicts); ++j) verdicts[j] = judge(scan, j);
    // A table of "date" and "sales" alone can only be meant as a curve.
    const auto has = [&](Role role) {
      return std::ranges::find(verdicts, role, &Verdict::role) != verdicts.end();
    };
    Role wanted = Role::measurement;
    for (const Role role : {Role::date, Role::identifier, Role::constant}) {
      if (chosen_.empty() && !has(wanted)) wanted = role;
    }

    std::vector<Index> kept;
    std::vector<std::string> names;
    std::map<std::string_view, std::vector<std::string>> doubts;
    for (Index j = 0; j < std::ssize(verdicts); ++j) {
      const std::string& name = scan.columns[j].name;
      if (verdicts[j].role != wanted) {
        left_out_[verdicts[j].role].push_back(name);
        continue;
      }
      kept.push_back(j);
      names.push_back(name);
      doubts[verdicts[j].doubt].push_back(name);
    }
    scan.keep(kept);
    clean(table_, scan, warnings_);
    for (Index j = 0; j < std::ssize(kept); ++j) {
      warn_of_unit(scan.columns[j], warnings_);
      chosen_.push_back(as_variable(scan, j));
    }

    if (wanted != Role::measurement && !names.empty()) {
      warnings_.push_back(
          fmt::format("Took {} as plain numbers, for want of another input.", in_quotes(names)));
    }
    if (doubts.contains("identifiers") && chosen_.size() > 1) {
      warnings_.push_back(
          fmt::format("Used {}, which may hold identifiers. If so, pass --ignore with the name.",
                      in_quotes(doubts["identifiers"])));
    }
    if (doubts.contains("class labels") && model_.categories) {
      warnings_.push_back(fmt::format(
          "Took {} as amounts. For codes of categories, pass --categories with the name.",
          in_quotes(doubts["class labels"])));
    }
  }

  [[nodiscard]] bool takes_any_table() const { return model_.missing && model_.categories; }

  const TableBody& table_;
  const PredictCard& model_;
  std::vector<Sample> samples_;
  bool are_named_;  ///< The user chose the columns, so none is second-guessed.
  std::vector<ReadVariable> chosen_;
  LeftOut left_out_;
  std::vector<std::string> refused_;
  std::vector<std::string> warnings_;
};

}  // namespace

ReadVariable as_variable(const Scan& scan, Index j) {
  const ScannedColumn& column = scan.columns[j];
  ReadVariable read{column.position, {column}, std::vector<double>(scan.values.rows())};
  read.variable.low = column.tally.low;
  read.variable.high = column.tally.high;
  for (Index i = 0; i < scan.values.rows(); ++i) read.values[i] = scan.values(i, j);
  return read;
}

ReadVariable as_variable(const Category& category, Index position) {
  std::vector<std::tuple<double, std::string, std::string_view>> keys;
  keys.reserve(category.levels.size());
  for (const std::string& level : category.levels) {
    const Cell cell = read_cell(level);
    keys.emplace_back(cell.is_number() ? cell.value : HUGE_VAL, level_key(level), level);
  }
  std::vector<Index> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) { return keys[a] < keys[b]; });

  ReadVariable read{position, {{category.name}}};
  std::vector<double> ranks(order.size());
  for (const Index code : order) {
    ranks[code] = static_cast<double>(read.variable.levels.size());
    read.variable.levels.push_back(category.levels[code]);
  }
  for (const int code : category.codes) read.values.push_back(code < 0 ? NAN : ranks[code]);
  return read;
}

void require_complete(const TableBody& table, MatrixView values, std::span<const Index> positions,
                      const PredictCard& model) {
  for (Index i = 0; i < values.rows() && !model.missing; ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      if (!std::isnan(values(i, j))) continue;
      const std::string text = table.field(i, positions[j]).value();
      const bool is_code = read_cell(text).is_number() && table.options.missing.empty();
      throw InputError(
          fmt::format("{}: the cell is missing, and the {} model takes no missing cells.\n{}",
                      table.place(i, positions[j]), printable(model.name),
                      is_code ? fmt::format("If {} is a measurement, pass --keep-codes.", text)
                              : "Fill it in, remove the row, or choose a model that takes them."));
    }
  }
}

Inputs read_inputs(const TableBody& table, std::optional<Index> target, const PredictCard& model,
                   const InputChoice& choice) {
  const std::set<Index> named = find_columns(table, choice.columns);
  std::set<Index> declared = find_columns(table, choice.categories);
  std::set<Index> skipped = find_columns(table, choice.ignore);
  if (target) skipped.insert(*target);
  for (Index position = 0; position < table.columns() && !named.empty(); ++position) {
    if (!named.contains(position)) skipped.insert(position);
  }

  Chooser chooser(table, model, !named.empty());
  std::erase_if(declared, [&](Index position) { return skipped.contains(position); });
  chooser.add_declared(declared);
  skipped.merge(declared);
  chooser.add_all_but(skipped);
  Inputs inputs = std::move(chooser).finish();
  if (inputs.values.cols() > model.max_columns) {
    throw InputError(fmt::format(
        "{}: the {} model takes at most {}, and there are {}.\nChoose some with --columns, or "
        "leave some out with --ignore.",
        table.source, printable(model.name), counted(model.max_columns, "input"),
        with_commas(inputs.values.cols())));
  }
  return inputs;
}

Inputs choose_inputs(const Table& table, const PredictCard& model, const InputChoice& choice) {
  const TableBody& body = table.body();
  Inputs inputs = read_inputs(body, std::nullopt, model, choice);
  inputs.warnings.insert(inputs.warnings.begin(), body.warnings.begin(), body.warnings.end());
  return inputs;
}

}  // namespace posterity
