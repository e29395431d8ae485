// A prediction's report as HTML.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "predict/report/plots.h"

namespace posterity {
namespace {

std::string opening(const PredictStory& story) {
  std::string remarks = escaped(story.engine_run(), 200);
  if (!story.warnings.empty()) {
    remarks += fmt::format(" <b>See the {} at the end.</b>",
                           story.warnings.size() == 1 ? "warning" : "warnings");
  }
  return fmt::format("<p class='aside'>{}</p><h1>{}</h1><p>{} {} {}</p>\n", escaped(story.title),
                     escaped(story.headline()), escaped(story.task(), 200),
                     escaped(story.method(), 200), remarks);
}

std::string class_key(const PredictStory& story) {
  std::string html = "<p class='key'>";
  Index drawn = 0;
  for (const Index c : story.main_classes(max_classes_drawn)) {
    html += fmt::format("<span><span class='dot' style='background:{}'></span>{}</span>",
                        colour_of(drawn++), escaped(story.target().levels[c], 24));
  }
  return html + "</p>";
}

std::string along_inputs(const PredictStory& story, Index most) {
  const std::vector<Slice> all = slices_of(story);
  if (all.empty()) return "";
  std::string explanation =
      story.is_regression()
          ? "The line is the median. A new value falls in the darker band half of the time, and "
            "in the lighter one nine times in ten."
          : "The height of each colour is that class’s probability.";
  if (story.known.data.num_classes > max_classes_drawn) {
    explanation += fmt::format(" Only the {} commonest are drawn.", max_classes_drawn);
  }
  if (story.inputs().size() == 1) {
    return heading("The prediction", explanation) +
           fmt::format("<div class='lone'>{}</div>\n", large_slice_svg(story, all.front()));
  }

  const std::span shown = std::span(all).first(std::min(most, std::ssize(all)));
  explanation += fmt::format(
      " Each plot moves one input and holds the others at typical values, so it shows what the "
      "model does, not what causes what. Ticks mark known rows. {}",
      shown.size() < all.size()
          ? fmt::format("These are the {} of {} inputs that move it most.", most, all.size())
          : "The input that moves it most comes first.");
  std::string html = heading("The prediction, input by input", explanation);
  if (!story.is_regression()) html += class_key(story);
  html += "<div class='tiles'>";
  for (const Slice& slice : shown) html += small_slice_svg(story, slice, band_extent(shown));
  return html + "</div>\n";
}

std::string confusion_table(const PredictStory& story, const Answers& answers,
                            std::span<const double> targets) {
  const std::vector<Index> classes = story.main_classes(max_classes_drawn);
  const Index named = std::ssize(classes);
  const Index size = std::min<Index>(named + 1, story.known.data.num_classes);
  const auto place = [&](Index c) { return std::ranges::find(classes, c) - classes.begin(); };
  const auto name = [&](Index c) {
    return c < named ? escaped(story.target().levels[classes[c]], 14) : "others";
  };
  Matrix counts(size, size);
  for (Index i = 0; i < answers.rows(); ++i) {
    if (std::isnan(targets[i])) continue;
    ++counts(place(static_cast<Index>(targets[i])), place(answers.best_class(i)));
  }
  std::string html = "<div class='wide'><table><thead><tr><td></td>";
  for (Index c = 0; c < size; ++c) html += fmt::format("<th>{}</th>", name(c));
  html += "</tr></thead><tbody>\n";
  for (Index truth = 0; truth < size; ++truth) {
    const double total = std::reduce(counts.row(truth).begin(), counts.row(truth).end());
    html += fmt::format("<tr><th scope='row'>{}</th>", name(truth));
    for (Index c = 0; c < size; ++c) {
      const double count = counts(truth, c);
      html += shaded_cell(count > 0 ? with_commas(static_cast<Index>(count)) : "–",
                          c != truth  ? "#e0603c"
                          : c < named ? "#4a86d0"
                                      : "#66738a",
                          count / total);
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>";
}

std::string row_by_row(const PredictStory& story, const Answers& answers,
                       std::span<const double> targets) {
  if (!story.is_regression()) {
    return captioned(confusion_table(story, answers, targets),
                     "Rows by their true class, down, and their most probable class, across.");
  }
  return captioned(intervals_svg(story, answers, targets),
                   answers.rows() <= max_intervals
                       ? ""
                       : fmt::format("{} of the {}, evenly spread.", max_intervals,
                                     counted(answers.rows(), "row")));
}

std::string trust(const PredictStory& story) {
  if (story.validation == nullptr) return "";
  const Validation& validation = *story.validation;
  std::vector<ReliabilityCurve> curves{{"known rows", validation.scores.calibration}};
  if (story.new_scores.rows >= 30) curves.push_back({"new rows", story.new_scores.calibration});
  return heading("How far to trust it",
                 story.folds() + " New rows that are unlike the known ones may fare worse.") +
         key_figures(story.figures(validation.scores, validation.constant)) + "<div class='row'>" +
         row_by_row(story, validation.answers, validation.targets) +
         calibration_figure(curves, story.known.data.task()) + "</div>\n";
}

std::string class_counts(const PredictStory& story) {
  Grid grid{{"class", "most probable for", "expected rows"}};
  for (const Index c : story.main_classes(max_classes_drawn)) {
    Index count = 0;
    double expected = 0;
    for (Index i = 0; i < story.answers->rows(); ++i) {
      count += story.answers->best_class(i) == c ? 1 : 0;
      expected += story.answers->probabilities(i, c);
    }
    grid.push_back({story.target().levels[c], with_commas(count), rounded(expected, 0.1)});
  }
  return captioned(grid_table(grid), "The expected rows are the sum of the probabilities.");
}

std::string new_rows(const PredictStory& story) {
  constexpr Index rows_shown = 10;
  if (story.answers == nullptr) return "";
  const Index scored = story.new_scores.rows;
  std::string html =
      heading("The new rows", scored == 0 ? ""
                                          : fmt::format("The scores are over the {} with a target.",
                                                        counted(scored, "row")));
  if (scored > 0) html += key_figures(story.figures(story.new_scores, story.new_constant));
  html += "<div class='row'>";
  html += story.is_regression() || scored > 0
              ? row_by_row(story, *story.answers, story.rows->targets)
              : class_counts(story);
  html += captioned(grid_table(story.first_answers(rows_shown)),
                    story.answers->rows() > rows_shown ? "The first rows." : "");
  if (story.draws != nullptr) {
    html +=
        captioned(grid_table(story.totals()), "These allow for the errors that the rows share.");
  }
  return html + "</div>\n";
}

std::string what_matters(const PredictStory& story) {
  constexpr Index inputs_shown = 20;
  if (story.explanation == nullptr) return "";
  return heading(
             "Which inputs matter",
             escaped(story.explained(), 200) +
                 " These are their mean sizes. They describe the model, not what causes what.") +
         grid_table(story.importance(inputs_shown));
}

}  // namespace

std::string calibration_figure(std::span<const ReliabilityCurve> curves, Task task) {
  if (task == Task::regression) {
    return captioned(
        reliability_svg(curves, "probability of the interval", "share of targets inside"),
        "Calibration. Below the diagonal the intervals are too narrow, and above it "
        "too wide.");
  }
  return captioned(reliability_svg(curves, "probability of the chosen class", "share right"),
                   "Calibration. Below the diagonal the model is too sure, and above it too "
                   "cautious. A point may rest on few rows.");
}

std::string plot_svg(const PredictFindings& findings) {
  const PredictStory story(findings);
  const std::vector<Slice> slices = slices_of(story);
  if (slices.empty()) throw InputError("no input has a value to plot.");
  return large_slice_svg(story, slices.front());
}

std::string summary_html(const PredictFindings& findings) {
  const PredictStory story(findings);
  return as_element(opening(story) + along_inputs(story, 4) + trust(story) + new_rows(story) +
                    what_matters(story) + notes(story.warnings));
}

std::string report_html(const PredictFindings& findings) {
  const PredictStory story(findings);
  return as_page(story.title, story.headline(),
                 opening(story) + along_inputs(story, 12) + trust(story) + new_rows(story) +
                     what_matters(story) + notes(story.warnings));
}

}  // namespace posterity
