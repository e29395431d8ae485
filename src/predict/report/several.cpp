// Several targets for people to read: the summary and the page.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/text.h"
#include "plot/html.h"
#include "plot/svg.h"
#include "predict/report/several_plots.h"
#include "predict/several/state.h"

namespace posterity {
namespace {

/// The summary and the page show new rows until their targets number this many.
constexpr Index most_joint_lines = 12;
constexpr Index most_pair_plots = 3;

std::string joint_headline(const JointFindings& findings) {
  const JointData& known = findings.predictor.known();
  return fmt::format("{} together, from {}", counted(known.targets.cols(), "target"),
                     counted(known.targets.rows(), "known row"));
}

std::string joint_inputs(const JointFindings& findings) {
  const JointData& known = findings.predictor.known();
  const std::vector<Index> used = findings.predictor.used_inputs();
  std::vector<std::string> idle;
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    if (!std::ranges::binary_search(used, j))
      idle.push_back(printable(known.input_variables[j].name, 16));
  }
  const std::string all = counted(known.inputs.cols(), "input");
  if (idle.empty()) return fmt::format("It uses {}.", all);
  return fmt::format("It uses {} of {}.\nNo bearing was found for {}.", used.size(), all,
                     in_quotes(idle, 3));
}

MatrixView shown_rows(const JointFindings& findings) {
  const Index most =
      std::max<Index>(most_joint_lines / findings.predictor.known().targets.cols(), 1);
  return {findings.queries.data(), std::min(most, findings.queries.rows()),
          findings.queries.cols()};
}

Grid joint_answer_grid(const JointFindings& findings) {
  const JointAnswers answers = findings.predictor.answer(shown_rows(findings), {{0.05, 0.5, 0.95}});
  Grid grid{{findings.queries.rows() > 1 ? "row: target" : "target", "mean", "sd", "5%", "median",
             "95%"}};
  for (Index i = 0; i < answers.means.rows(); ++i) {
    for (Index k = 0; k < answers.means.cols(); ++k) {
      const double sd = answers.sds(i, k);
      const std::string row = findings.queries.rows() > 1 ? fmt::format("{}: ", i + 1) : "";
      grid.push_back({row + printable(findings.predictor.known().target_variables[k].name, 24),
                      rounded(answers.means(i, k), sd / 10), rounded(sd, sd / 10)});
      for (const Matrix& quantiles : answers.quantiles)
        grid.back().push_back(rounded(quantiles(i, k), sd / 10));
    }
  }
  return grid;
}

std::string joint_rows_left(const JointFindings& findings) {
  const Index shown = shown_rows(findings).rows();
  if (shown == findings.queries.rows()) return "";
  return fmt::format("The first {} of {}", shown, counted(findings.queries.rows(), "new row"));
}

Grid joint_check_grid(const JointFindings& findings) {
  Grid grid{{"target", "variance explained", "inside the 90% region", "ranks"}};
  const auto add = [&](std::string name, const JointValidation::Check& check) {
    grid.push_back({std::move(name), std::isnan(check.r2) ? "–" : percent(std::max(check.r2, 0.0)),
                    percent(check.coverage), check.is_calibrated ? "even" : "uneven"});
  };
  for (std::size_t k = 0; const JointValidation::Check& check : findings.validation->targets)
    add(printable(findings.predictor.known().target_variables.at(k++).name, 24), check);
  add("all together", findings.validation->together);
  return grid;
}

std::string joint_held_rows(const JointFindings& findings) {
  return fmt::format("On {} that a second fit did not see",
                     counted(std::ssize(findings.validation->weights), "known row"));
}

std::string pair_plot_of(const JointFindings& findings, Index row) {
  const Matrix draws = findings.queries.rows() == 0
                           ? Matrix()
                           : answer_draws(findings.predictor, findings.queries.row(row));
  return pair_plot_svg(findings.predictor.known(), draws);
}

std::string joint_answers_html(const JointFindings& findings, Index most_plots) {
  const std::string fewer =
      findings.predictor.known().targets.cols() > max_paired_targets
          ? fmt::format(" Only the first {} targets are drawn.", max_paired_targets)
          : "";
  if (findings.queries.rows() == 0)
    return heading("The known targets", "Each target alone, and each pair of them." + fewer) +
           pair_plot_of(findings, 0);
  std::string html =
      heading("The new rows", joint_rows_left(findings)) + grid_table(joint_answer_grid(findings));
  for (Index i = 0; i < std::min(most_plots, findings.queries.rows()); ++i) {
    html += heading(findings.queries.rows() == 1 ? "The draws"
                                                 : fmt::format("The draws for row {}", i + 1),
                    i > 0 ? ""
                          : "Each target alone, and each pair of them. Grey bars are the known "
                            "rows, which for "
                            "simulations is the prior. Where the draws have several modes, the "
                            "mean may lie between them." +
                                fewer) +
            pair_plot_of(findings, i);
  }
  return html;
}

std::string joint_trust_html(const JointFindings& findings) {
  if (findings.validation == nullptr) return "";
  const JointValidation& validation = *findings.validation;
  std::string html =
      heading(
          "How far to trust it",
          joint_held_rows(findings) +
              ": where each true value ranks among its draws. Right answers give even bars, within "
              "the grey band. A valley means draws that are too narrow, a hill too wide, and a "
              "slope "
              "a bias. For all targets together the rank is of the distance from the draws’ "
              "centre, so "
              "a rise means too narrow. Even ranks do not prove that the draws are as narrow as "
              "they could be.") +
      grid_table(joint_check_grid(findings)) + "<br><div class='tiles'>";
  for (std::size_t k = 0; const JointValidation::Check& check : validation.targets)
    html += ranks_svg(check, validation.weights,
                      findings.predictor.known().target_variables.at(k++).name);
  return html + ranks_svg(validation.together, validation.weights, "all together") + "</div>\n";
}

std::string joint_body(const JointFindings& findings, Index most_plots) {
  const Context context(findings.run.threads, findings.run.poll);
  return fmt::format("<p class='aside'>{}</p><h1>{}</h1><p>{}{}</p>\n", escaped(findings.title),
                     escaped(joint_headline(findings)), escaped(joint_inputs(findings), 200),
                     findings.warnings.empty() ? "" : " <b>See the warnings at the end.</b>") +
         joint_answers_html(findings, most_plots) + joint_trust_html(findings) +
         notes(findings.warnings);
}

}  // namespace

std::string summary_text(const JointFindings& findings) {
  const Context context(findings.run.threads, findings.run.poll);
  std::string text = fmt::format("{}. {}\n", joint_headline(findings), joint_inputs(findings));
  if (findings.queries.rows() > 0) text += lay_out(joint_answer_grid(findings));
  if (const std::string left = joint_rows_left(findings); !left.empty())
    text += left + "; --output writes all.\n";
  if (findings.validation != nullptr)
    text += "\n" + joint_held_rows(findings) + ":" + lay_out(joint_check_grid(findings));
  return text;
}

std::string plot_svg(const JointFindings& findings) {
  const Context context(findings.run.threads, findings.run.poll);
  return pair_plot_of(findings, 0);
}

std::string summary_html(const JointFindings& findings) {
  return as_element(joint_body(findings, 1));
}

std::string report_html(const JointFindings& findings) {
  return as_page(findings.title, joint_headline(findings), joint_body(findings, most_pair_plots));
}

}  // namespace posterity
