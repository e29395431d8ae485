#include "predict/priors/table_prior.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>

#include "predict/priors/table_prior_mechanisms.h"

namespace posterity {
namespace {

/// What the columns of one table have in common.
struct Style {
  explicit Style(Random& random)
      : independent(random.chance(0.2) ? 1 : random.uniform(0, 0.6)),
        column_noise(random.log_uniform(0.1, 2.5)),
        column_bend(random.uniform(0, 0.5)),
        categories(random.chance(0.5) ? 0 : std::min(random.uniform(0, 1.1), 1.0)),
        grades(random.chance(0.35) ? 0 : std::pow(random.uniform(), 2)),
        skewed(random.uniform(0, 0.8)),
        missing(random.chance(0.75) ? 0 : random.log_uniform(0.01, 0.5)) {}

  double independent;  ///< The chance that a column has no cause,
  double column_noise;
  double column_bend;
  double categories;  ///< that it is a category,
  double grades;      ///< that it is a number with few values,
  double skewed;      ///< and that it is skewed.
  double missing;
};

Variable with_noise(Variable x, double sd, double normal_chance, Random& random) {
  add_scaled(x, sd, draw_noise(std::ssize(x), normal_chance, random));
  standardise(x);
  return x;
}

void skew(Variable& x, double strength) {
  for (double& value : x) value = std::exp(strength * std::clamp(value, -5.0, 5.0)) / strength;
}

void round_to(Variable& x, double step) {
  for (double& value : x) value = step * std::round(value / step);
}

/// Variables in causal order: hidden ones first, then what each column passes on to later ones.
class Graph {
 public:
  Graph(Index rows, Random& random) : rows_(rows), random_(random), style_(random) {
    if (random.chance(0.3)) {
      groups_ =
          cut_into_levels(draw_noise(rows, 1, random), log_uniform_count(2, 10, random), random);
    }
    // Rows may be repeated measurements, of units that have some columns and a level of their own.
    if (random.chance(0.18)) {
      const auto count =
          static_cast<Index>(2 + static_cast<double>(rows) / random.log_uniform(1.5, 20));
      for (Index i = 0; i < rows; ++i) units_.push_back(static_cast<double>(random.below(count)));
      unit_share_ = random.uniform(0.3, 1.1);
    }
  }

  /// Makes the classes a cause of the variables to come, and returns them.
  Variable cause_by_classes(int num_classes) {
    groups_ = cut_into_levels(draw_noise(rows_, 1, random_), num_classes, random_);
    separation_ = random_.log_uniform(0.15, 2.5);
    return groups_;
  }

  const Variable& add_hidden() {
    hidden_.push_back(&variables_.emplace_back(draw_root()));
    return variables_.back();
  }

  void add_column(DataSet& table, Index column) {
    Variable x = random_.chance(style_.independent) ? draw_root() : draw_child();
    if (!units_.empty() && random_.chance(unit_share_)) share_within_units(x);
    Variable cells = record(x, table.is_category[column]);
    blank_some(cells, x);
    for (Index i = 0; i < rows_; ++i) table.inputs(i, column) = cells[i];
    columns_.push_back(&variables_.emplace_back(std::move(x)));
  }

  [[nodiscard]] bool draw_is_category() { return random_.chance(style_.categories); }

  /// Some of the columns, and at times a hidden variable, in falling order of importance.
  std::vector<const Variable*> draw_causes() {
    std::vector<const Variable*> causes = columns_;
    random_.shuffle(std::span(causes));
    const Index count = std::ssize(causes);
    causes.resize(random_.chance(0.5) ? log_uniform_count(1, count, random_)
                                      : count - random_.below((count + 1) / 2));
    if (random_.chance(0.3)) {
      causes.insert(causes.begin() + random_.below(std::ssize(causes)), hidden_[0]);
    }
    return causes;
  }

  /// With noise of that size, and any effect of the units.
  Variable disturb(Variable signal, double sd) {
    Variable noise = draw_noise(rows_, 0.45, random_);
    if (random_.chance(0.4)) {
      const Variable& cause =
          random_.chance(0.6) ? signal : *columns_[random_.below(std::ssize(columns_))];
      const double strength = random_.uniform(0.1, 0.8) * (random_.chance(0.75) ? 1 : -1);
      for (Index i = 0; i < rows_; ++i) {
        noise[i] *= std::exp(strength * (std::clamp(cause[i], -2.5, 2.5) - std::abs(strength) / 2));
      }
    }
    // A small level, or the rows at one end of a column, may be far noisier than the rest.
    if (random_.chance(0.1)) {
      const Variable& cause = *columns_[random_.below(std::ssize(columns_))];
      const double side = random_.chance(0.5) ? 1 : -1;
      const auto any = [&] { return side * cause[random_.below(rows_)]; };
      const double limit = std::max({any(), any(), any(), any(), any(), any()});
      const double factor = random_.log_uniform(2, 12);
      for (Index i = 0; i < rows_; ++i) noise[i] *= side * cause[i] >= limit ? factor : 1;
      standardise(noise);
    }
    add_scaled(signal, sd, noise);
    if (!units_.empty()) {
      add_scaled(signal, std::min(sd * random_.log_uniform(0.2, 5), 1.5),
                 level_effects(units_, random_));
    }
    standardise(signal);
    return signal;
  }

 private:
  Variable draw_root() {
    Variable x = draw_noise(rows_, 0.55, random_);
    if (!groups_.empty() && random_.chance(0.7)) {
      if (random_.chance(0.3)) {
        const Variable spreads = level_effects(groups_, random_);
        for (Index i = 0; i < rows_; ++i) x[i] *= std::exp(0.4 * std::clamp(spreads[i], -3.0, 3.0));
      }
      add_scaled(x, separation_ * random_.log_uniform(0.3, 2), level_effects(groups_, random_));
    }
    standardise(x);
    return x;
  }

  Variable draw_child() {
    std::vector<const Variable*> causes(log_uniform_count(1, 4, random_));
    for (const Variable*& cause : causes) {
      const auto& pool = columns_.empty() || random_.chance(0.6) ? hidden_ : columns_;
      cause = pool[random_.below(std::ssize(pool))];
    }
    Variable x = draw_effect(causes, style_.column_bend, random_);
    add_scaled(x, style_.column_noise * random_.log_uniform(0.5, 2), draw_root());
    standardise(x);
    return x;
  }

  void share_within_units(Variable& x) const {
    Variable last(static_cast<Index>(std::ranges::max(units_)) + 1);
    for (Index i = 0; i < rows_; ++i) last[static_cast<Index>(units_[i])] = x[i];
    for (Index i = 0; i < rows_; ++i) x[i] = last[static_cast<Index>(units_[i])];
  }

  /// The cells that are written down for x. Most often they then take its place as the cause.
  Variable record(Variable& x, bool is_category) {
    Variable cells = x;
    if (is_category) {
      const Index count = log_uniform_count(2, random_.chance(0.06) ? 80 : 7, random_);
      cells = cut_into_levels(x, count, random_);
      if (random_.chance(0.7)) x = level_effects(cells, random_);
      Variable names(count);
      std::iota(names.begin(), names.end(), 0.0);
      random_.shuffle(std::span(names));
      for (double& cell : cells) cell = names[static_cast<Index>(cell)];
      return cells;
    }
    if (random_.chance(style_.grades)) {
      cells = cut_into_levels(x, log_uniform_count(2, 12, random_), random_);
    } else {
      if (random_.chance(style_.skewed)) {
        skew(cells, random_.log_uniform(0.15, 1.5) * (random_.chance(0.88) ? 1 : -1));
      }
      if (random_.chance(0.08)) {
        const double floor = cells[random_.below(rows_)];
        for (double& cell : cells) cell = std::max(cell - floor, 0.0);
      }
      if (random_.chance(0.4)) round_to(cells, random_.log_uniform(0.02, 0.5));
    }
    if (random_.chance(0.6)) x = cells, standardise(x);
    if (random_.chance(0.04)) {
      for (double& cell : cells) cell += random_.chance(0.01) ? 20 * random_.normal() : 0;
    }
    return cells;
  }

  /// At random, or more often where the value is high.
  void blank_some(Variable& cells, const Variable& x) {
    if (style_.missing == 0 || random_.chance(0.4)) return;
    const double share = style_.missing * random_.uniform(0, 1.6);
    const double tilt = random_.chance(0.3) ? 0.9 : 0;
    for (Index i = 0; i < rows_; ++i) {
      if (random_.chance(share * (x[i] > 0 ? 1 + tilt : 1 - tilt))) {
        cells[i] = std::numeric_limits<double>::quiet_NaN();
      }
    }
  }

  Index rows_;
  Random& random_;
  Style style_;
  Variable groups_;
  double separation_ = 1.5;
  Variable units_;
  double unit_share_ = 0;
  std::deque<Variable> variables_;
  std::vector<const Variable*> hidden_;
  std::vector<const Variable*> columns_;
};

/// As a multiple of the signal's spread. A few targets are all noise.
double draw_noise_level(Random& random) {
  if (random.chance(0.025)) return 30;
  return random.chance(0.25) ? random.log_uniform(0.015, 0.2) : random.log_uniform(0.2, 2.5);
}

/// Poisson counts whose log rate follows a standard variable, as the arrivals within a unit of
/// time.
Variable draw_counts(Variable y, Random& random) {
  const double strength = random.uniform(0.3, 1.3);
  const double typical = random.log_uniform(0.2, 15);
  for (double& value : y) {
    double time = typical * std::exp(strength * std::min(value, 3.0));
    for (value = 0; (time += std::log(random.uniform())) > 0;) ++value;
  }
  return y;
}

/// Makes a standard variable look like an amount, a share, a count, a grade or a capped reading.
Variable record_target(Variable y, Random& random) {
  if (random.chance(0.05)) return draw_counts(y, random);
  const double kind = random.uniform();
  if (kind < 0.04) {
    skew(y, random.uniform(1.3, 3));  // Amounts that span many powers of ten.
    return y;
  }
  if (kind < 0.35) {
    skew(y, random.log_uniform(0.1, 1.3) * (random.chance(0.9) ? 1 : -1));
  } else if (kind < 0.43) {
    const double rate = random.log_uniform(0.7, 3);
    const double shift = random.normal();
    for (double& value : y) value = 4 / (1 + std::exp(shift - rate * value));
  } else if (kind < 0.49) {
    const double strength = random.uniform(0.4, 1.2);
    const double typical = random.log_uniform(0.5, 20);
    for (double& value : y) value = std::floor(typical * std::exp(strength * std::min(value, 5.0)));
    return y;
  } else if (kind < 0.52) {
    y = cut_into_levels(y, log_uniform_count(2, 10, random), random);
    if (random.chance(0.4)) skew(y, 0.4);
    return y;
  }
  if (random.chance(0.12)) {
    const double side = random.chance(0.7) ? 1 : -1;
    const auto any = [&] { return side * y[random.below(std::ssize(y))]; };
    const double limit = std::min({any(), any(), any()});
    const double jump = random.chance(0.3) ? random.uniform() : 0;
    for (double& value : y) value = side * (side * value <= limit ? limit - jump : side * value);
  }
  if (random.chance(0.35)) round_to(y, random.log_uniform(0.01, 1));
  // Some values are rounded further than others, as prices are.
  if (random.chance(0.04)) {
    const double step = random.log_uniform(0.1, 0.6);
    for (double& value : y) value = random.chance(0.5) ? step * std::round(value / step) : value;
  }
  return y;
}

/// The class whose random mix of some noisy scores is highest, or the interval of a single score.
Variable draw_classes(Graph& graph, int num_classes, double bend, Random& random) {
  const std::vector<const Variable*> causes = graph.draw_causes();
  const double noise = draw_noise_level(random);
  if (num_classes == 2 || random.chance(0.25)) {
    const Variable score = graph.disturb(draw_effect(causes, bend, random), noise);
    if (num_classes != 2 || random.chance(0.75)) return cut_into_levels(score, num_classes, random);
    Variable sorted = score;
    std::ranges::sort(sorted);
    const double cut = sorted[static_cast<Index>(random.log_uniform(0.02, 0.3) *
                                                 static_cast<double>(score.size()))];
    Variable labels;
    for (const double x : score) labels.push_back(x <= cut ? 1 : 0);
    return labels;
  }
  std::vector<Variable> scores(log_uniform_count(2, std::min(num_classes, 8), random));
  for (Variable& score : scores) {
    std::vector<const Variable*> own = causes;
    if (random.chance(0.6)) random.shuffle(std::span(own));
    score = graph.disturb(draw_effect(own, bend, random), noise);
  }
  // Each class has a centre among the rows, and a pull of its own.
  const Index rows = std::ssize(scores[0]);
  const double imbalance = random.uniform(0, 1.5);
  Variable labels(rows);
  Variable least(rows, 1e300);
  for (int c = 0; c < num_classes; ++c) {
    const Index centre = random.below(rows);
    Variable squares(rows, imbalance * random.uniform());
    for (const Variable& x : scores) {
      for (Index i = 0; i < rows; ++i) squares[i] += (x[i] - x[centre]) * (x[i] - x[centre]);
    }
    for (Index i = 0; i < rows; ++i) {
      if (squares[i] < least[i]) least[i] = squares[i], labels[i] = c;
    }
  }
  return labels;
}

void mislabel_and_rename(Variable& labels, int num_classes, Random& random) {
  const double wrong = random.chance(0.25) ? random.log_uniform(0.003, 0.15) : 0;
  Variable names(num_classes);
  std::iota(names.begin(), names.end(), 0.0);
  random.shuffle(std::span(names));
  const Variable right = labels;
  for (double& label : labels) {
    if (random.chance(wrong)) label = right[random.below(std::ssize(right))];
    label = names[static_cast<Index>(label)];
  }
}

}  // namespace

DataSet draw_table(Index rows, Index columns, int num_classes, Random& random) {
  DataSet table{Matrix(rows, columns), {}, num_classes, std::vector<bool>(columns)};
  if (rows == 0) return table;
  Graph graph(rows, random);
  // The target is a cause of the columns, as a species is of its measurements, or their effect.
  const bool is_cause = random.chance(num_classes == 0 ? 0.12 : 0.3);
  if (is_cause && num_classes > 0) table.targets = graph.cause_by_classes(num_classes);
  const Variable& first = graph.add_hidden();
  for (Index more = log_uniform_count(1, 8, random) - 1; more > 0; --more) graph.add_hidden();
  std::vector<Index> order(columns);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  for (const Index column : order) {
    table.is_category[column] = graph.draw_is_category();
    graph.add_column(table, column);
  }

  const double bend = random.uniform();
  if (num_classes > 0) {
    if (!is_cause) table.targets = draw_classes(graph, num_classes, bend, random);
    mislabel_and_rename(table.targets, num_classes, random);
  } else if (is_cause) {
    table.targets =
        record_target(with_noise(first, random.log_uniform(0.02, 0.5), 0.5, random), random);
  } else {
    const Variable signal = draw_effect(graph.draw_causes(), bend, random);
    table.targets = record_target(graph.disturb(signal, draw_noise_level(random)), random);
  }
  return table;
}

}  // namespace posterity
