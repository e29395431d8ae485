#include "predict/report/story.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "base/text.h"
#include "predict/rows.h"
#include "table/stated.h"

namespace posterity {
namespace {

constexpr Index max_name = 20;
constexpr Index max_classes_shown = 6;

std::string in_digits(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "–";
}

void add_amounts(const PredictStory& story, Grid& grid) {
  const Answers& answers = *story.answers;
  const Index shown = std::ssize(grid) - 1;
  const double resolution = std::ranges::min(std::span(answers.sds).first(shown)) / 10;
  grid[0].insert(grid[0].end(), {"mean", "sd", "5%", "median", "95%"});
  if (!story.rows->targets.empty()) grid[0].emplace_back("true");
  for (Index i = 0; i < shown; ++i) {
    for (const double value : {answers.means[i], answers.sds[i], answers.quantile(i, 0.05),
                               answers.quantile(i, 0.5), answers.quantile(i, 0.95)}) {
      grid[i + 1].push_back(rounded(value, resolution));
    }
    if (story.rows->targets.empty()) continue;
    grid[i + 1].push_back(rounded(story.rows->targets[i], resolution));
  }
}

void add_classes(const PredictStory& story, Grid& grid) {
  const Answers& answers = *story.answers;
  const auto name = [&](double c) {
    return std::isnan(c) ? "–" : printable(story.target().levels[static_cast<Index>(c)], max_name);
  };
  const bool shows_all = story.known.data.num_classes <= max_classes_shown;
  const std::vector<Index> classes = story.main_classes(shows_all ? max_classes_shown : 0);
  grid[0].emplace_back("predicted");
  for (const Index c : classes) grid[0].push_back(fmt::format("P({})", name(c)));
  if (!shows_all) grid[0].emplace_back("probability");
  if (!story.rows->targets.empty()) grid[0].emplace_back("true");
  for (Index i = 0; i + 1 < std::ssize(grid); ++i) {
    std::vector<std::string>& row = grid[i + 1];
    const Index best = answers.best_class(i);
    row.push_back(name(best));
    for (const Index c : classes) row.push_back(chance(answers.probabilities(i, c)));
    if (!shows_all) row.push_back(chance(answers.probabilities(i, best)));
    if (!story.rows->targets.empty()) row.push_back(name(story.rows->targets[i]));
  }
}

}  // namespace

std::string_view flag_value(PredictEngine engine) {
  return std::array{"pfn", "exact", "mle", "nuts", "svi"}[static_cast<int>(engine)];
}

std::string_view flag_value(Task task) {
  return task == Task::regression ? "regression" : "classification";
}

PredictStory::PredictStory(const PredictFindings& findings)
    : PredictFindings(findings), class_sizes(known.data.num_classes) {
  const DataSet& data = known.data;
  if (std::ssize(inputs()) != data.inputs.cols() ||
      std::ssize(target().levels) != data.num_classes) {
    throw InputError("the schema does not name the known rows' columns and classes.");
  }
  if ((rows == nullptr) != (answers == nullptr) ||
      (rows != nullptr && (rows->inputs.rows() != answers->rows() || answers->rows() == 0 ||
                           rows->inputs.cols() != data.inputs.cols() ||
                           answers->probabilities.cols() != data.num_classes))) {
    throw InputError("the answers are not those of the new rows.");
  }
  const Index asked = answers == nullptr ? -1 : answers->rows();
  if ((explanation != nullptr &&
       (explanation->contributions.rows() != asked || std::ssize(explanation->baselines) != asked ||
        explanation->importance.size() != inputs().size())) ||
      (draws != nullptr && (draws->cols() != asked || draws->rows() == 0))) {
    throw InputError("the explanation or the draws are not those of the new rows.");
  }
  if (rows != nullptr && !rows->targets.empty()) {
    new_scores = score(*answers, rows->targets);
    if (!data.targets.empty())
      new_constant = score(constant_guess(data, rows->targets), rows->targets);
  }
  for (Index i = 0; i < data.inputs.rows() && !is_regression(); ++i) {
    ++class_sizes.at(static_cast<Index>(data.targets[i]));
  }
}

std::string PredictStory::headline() const {
  const std::string name = printable(target().name, 40);
  return answers == nullptr
             ? fmt::format("Predicting {}", name)
             : fmt::format("{} predicted for {}", name, counted(answers->rows(), "new row"));
}

std::string PredictStory::task() const {
  const int classes = known.data.num_classes;
  const std::string kind = is_regression()
                               ? "Regression"
                               : fmt::format("Classification into {} class{}", with_commas(classes),
                                             classes == 1 ? "" : "es");
  return known.reason.empty() ? kind + '.' : fmt::format("{}, since {}.", kind, known.reason);
}

std::string PredictStory::method() const {
  const std::string name = printable(model.card().name, 40);
  const std::vector<Index>& groups = predictor.known().groups;
  const Index categories = std::ranges::count_if(inputs(), &Variable::is_category);
  return fmt::format(
      "{} read {}{} and {}{}.",
      engine == PredictEngine::pfn
          ? fmt::format("The {} model", name)
          : fmt::format("The {} engine, on the {} model's prior,", flag_value(engine), name),
      counted(predictor.known().inputs.rows(),
              known.data.weights.empty() ? "known row" : "weighted known row"),
      groups.empty()
          ? ""
          : " of " + counted(std::ssize(std::set(groups.begin(), groups.end())), "subject"),
      counted(std::ssize(inputs()), "input"),
      categories == 0 ? "" : fmt::format(", {} of them categorical", categories));
}

std::string PredictStory::engine_run() const {
  const std::optional<SamplerDiagnostics>& run = predictor.diagnostics();
  if (!run) return "";
  std::string text = fmt::format("Engine {}: ", flag_value(engine));
  if (engine == PredictEngine::nuts) {
    return text + fmt::format("{} a chain, R-hat {}, {} effective draws, {}.",
                              counted(run->iterations, "draw"),
                              in_digits(run->r_hat.value_or(NAN), 2),
                              in_digits(run->effective_draws.value_or(NAN), 0),
                              counted(run->divergences.value_or(0), "divergence"));
  }
  if (engine != PredictEngine::exact) {
    text += fmt::format("{} at step {}, ", run->converged ? "converged" : "stopped",
                        with_commas(run->iterations));
  }
  return text + fmt::format("{} {}.",
                            engine == PredictEngine::exact ? "log evidence"
                            : engine == PredictEngine::mle ? "log evidence plus log prior"
                                                           : "lower bound",
                            in_digits(run->objective.value_or(NAN), 2));
}

std::string PredictStory::folds() const {
  const Index held = std::ssize(validation->rows);
  if (validation->by_time) {
    return fmt::format(
        "Validation by time, since the new rows lie ahead: the last {}, in {}, were each predicted "
        "from the rows before their period.",
        counted(held, "known row"), counted(validation->folds, "period"));
  }
  const std::string which =
      held == known.data.inputs.rows()
          ? "each known row"
          : fmt::format("each of {} known rows, drawn at random,", with_commas(held));
  return fmt::format("Cross-validation in {} folds: {} was predicted by a fit that did not see {}.",
                     validation->folds, which, known.data.groups.empty() ? "it" : "its subject");
}

std::vector<KeyFigure> PredictStory::figures(const AnswerScores& scores,
                                             const AnswerScores& constant) const {
  const auto beside = [](const std::string& value) { return "a constant guess: " + value; };
  const KeyFigure nll{"NLL", in_digits(scores.nll, 3),
                      "lower is better; " + beside(in_digits(constant.nll, 3))};
  if (is_regression()) {
    // The range in which 19 of 20 samples of this size fall, if the intervals are right.
    const double play = 1.96 * std::sqrt(0.9 * 0.1 / static_cast<double>(scores.rows));
    return {{"Error (RMSE)", rounded(scores.rmse, scores.rmse / 100),
             beside(rounded(constant.rmse, constant.rmse / 100))},
            {"R²", in_digits(scores.r2, 2), "0 is no better than the mean"},
            {"90% intervals cover", percent(scores.coverage),
             fmt::format("{:.0f} to {:.0f}% is expected of {}", 100 * std::max(0.9 - play, 0.0),
                         100 * std::min(0.9 + play, 1.0), counted(scores.rows, "row"))},
            nll};
  }
  std::vector<KeyFigure> all{
      {"Accuracy", percent(scores.accuracy), beside(percent(constant.accuracy))}};
  if (known.data.num_classes == 2)
    all.push_back({"AUC", in_digits(scores.auc, 3), "0.5 is chance, and 1 is perfect"});
  all.push_back(nll);
  all.push_back(
      {"Calibration error", in_digits(scores.ece, 3), "stated confidence against accuracy"});
  return all;
}

Grid PredictStory::importance(Index count) const {
  const std::vector<double>& sizes = explanation->importance;
  std::vector<Index> order = all_positions(std::ssize(sizes));
  std::ranges::stable_sort(order, std::greater(), [&](Index j) { return sizes[j]; });
  const double total = std::reduce(sizes.begin(), sizes.end());
  Grid grid{{"input", "mean contribution", "share"}};
  for (const Index j : std::span(order).first(std::min(count, std::ssize(order)))) {
    grid.push_back({printable(inputs()[j].name, 40), rounded(sizes[j], sizes[order[0]] / 100),
                    percent(total > 0 ? sizes[j] / total : 0)});
  }
  return grid;
}

std::string PredictStory::explained() const {
  const std::string what = is_regression() ? "mean"
                           : known.data.num_classes == 2
                               ? fmt::format("P({})", printable(target().levels[1], max_name))
                               : "likeliest class's probability";
  return fmt::format(
      "Contributions move a new row's {} up or down from that of typical known rows.", what);
}

Grid PredictStory::totals() const {
  Grid grid{{counted(draws->rows(), "joint draw"), "mean", "5%", "median", "95%"}};
  const auto add = [&](const std::string& name, const auto& term) {
    std::vector<double> sums(draws->rows());
    for (Index d = 0; d < draws->rows(); ++d) {
      for (const double value : draws->row(d)) sums[d] += term(value);
    }
    std::ranges::sort(sums);
    const auto count = static_cast<double>(sums.size());
    const auto at = [&](double level) { return sums[static_cast<Index>(level * count)]; };
    std::vector<std::string>& row = grid.emplace_back(1, name);
    for (const double value :
         {std::reduce(sums.begin(), sums.end()) / count, at(0.05), at(0.5), at(0.95)}) {
      row.push_back(rounded(value, is_regression() ? (at(0.95) - at(0.05)) / 30 : 1));
    }
  };
  if (is_regression()) add("total of the new rows", std::identity());
  for (const Index c : main_classes(max_classes_shown)) {
    add("rows of " + printable(target().levels[c], max_name),
        [c](double label) { return label == static_cast<double>(c) ? 1 : 0; });
  }
  return grid;
}

Grid PredictStory::first_answers(Index count) const {
  Grid grid{{"row"}};
  const Variable& first = inputs().front();
  if (inputs().size() == 1) grid[0].push_back(printable(first.name, max_name));
  for (Index i = 0; i < std::min(count, answers->rows()); ++i) {
    std::vector<std::string>& row = grid.emplace_back(1, with_commas(i + 1));
    if (inputs().size() > 1) continue;
    const double value = rows->inputs(i, 0);
    if (first.is_time && !std::isnan(value)) {
      row.push_back(time_text(std::round(value)));
    } else if (!first.is_category()) {
      row.push_back(std::isnan(value) ? "–" : fmt::format("{:.8g}", value));
    } else {
      const bool is_known = value < static_cast<double>(first.levels.size());
      row.push_back(is_known ? printable(first.levels[static_cast<Index>(value)], max_name) : "–");
    }
  }
  (is_regression() ? add_amounts : add_classes)(*this, grid);
  return grid;
}

std::vector<Index> PredictStory::main_classes(Index count) const {
  std::vector<Index> classes(class_sizes.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater<>(), [&](Index c) { return class_sizes[c]; });
  classes.resize(std::min(count, std::ssize(classes)));
  std::ranges::sort(classes);
  return classes;
}

std::string summary_text(const PredictFindings& findings) {
  constexpr Index rows_shown = 10;
  const PredictStory story(findings);
  std::string text = story.title.empty() ? "" : printable(story.title) + ": ";
  text += fmt::format("{}\n{}\n{}\n", story.headline(), story.task(), story.method());
  if (story.answers != nullptr) {
    text += lay_out(story.first_answers(rows_shown));
    if (story.answers->rows() > rows_shown) {
      text += fmt::format("These are the first {} rows; --output writes all.\n", rows_shown);
    }
  }

  if (story.draws != nullptr) text += lay_out(story.totals());
  if (story.explanation != nullptr)
    text += lay_out(story.importance(rows_shown)) + story.explained() + '\n';

  Grid scores{{""}};
  const auto add_columns = [&](const std::string& name, const AnswerScores& ours,
                               const AnswerScores& constant) {
    scores[0].insert(scores[0].end(), {name, "constant guess"});
    for (const AnswerScores* column : {&ours, &constant}) {
      const std::vector<KeyFigure> figures = story.figures(*column, constant);
      scores.resize(figures.size() + 1);
      for (Index f = 0; f < std::ssize(figures); ++f) {
        if (scores[f + 1].empty()) scores[f + 1].push_back(figures[f].name);
        scores[f + 1].push_back(figures[f].value);
      }
    }
  };
  if (const Validation* held = story.validation) {
    add_columns(counted(held->scores.rows, "known row") +
                    (held->by_time ? ", validated by time" : ", cross-validated"),
                held->scores, held->constant);
  }
  if (story.new_scores.rows > 0)
    add_columns(counted(story.new_scores.rows, "new row"), story.new_scores, story.new_constant);
  if (scores.size() > 1) text += lay_out(scores);
  const std::string run = story.engine_run();
  return run.empty() ? text : fmt::format("{}\n{}\n", text, run);
}

}  // namespace posterity
