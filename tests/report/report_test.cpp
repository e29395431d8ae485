#include "posterity/report.h"

#include <gmock/gmock.h>

#include <cmath>

#include "posterity/evaluate.h"
#include "posterity/random.h"
#include "report/examples.h"

namespace posterity {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Index occurrences(const std::string& text, const std::string& part) {
  Index count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

const std::vector<double> values{1.0, 3000, 1.2, 3400, 1.4, 3200, 5.0, 3100, 5.4, 3500};
const MatrixView points(values.data(), 5, 2);

TEST(Summary, GivesTheCountItsRivalAndCentresInTheTablesUnits) {
  Clustering clustering = sure_of({0, 0, 0, 1, 1}, 2);
  clustering.count_posterior = {0.05, 0.75, 0.2};
  const std::string text = summary_text({points, clustering, {"length", "mass"}});
  EXPECT_THAT(text, HasSubstr("2 clusters is 75%. The runner-up is 3, at 20%."));
  EXPECT_EQ(occurrences(text, "█"), 2 + 30 + 8);
  EXPECT_THAT(text, ContainsRegex("rows +3 +2\n"));
  EXPECT_THAT(text, ContainsRegex("length +1.20 +5.20 +99%\n +mass +3200 +3300 +7%"));
}

TEST(Report, UsersTextStaysText) {
  const std::string markup = "<script>'\"&\x1b[2J";
  Clustering clustering = sure_of({0, 0, 0, 1, 1}, 2);
  clustering.warnings = {{"markup", markup}};
  const std::vector<Category> categories{{markup, {markup}, {0, 0, 0, 0, 0}}};
  const Findings findings{points, clustering, {markup, markup}, categories, markup};
  const std::vector<double> codes{0, 0, 0, 1, 1};
  const std::vector<Variable> variables{{{markup}, {markup, markup + "2"}}};
  const Findings of_levels{
      .points = {codes.data(), 5, 1}, .clustering = clustering, .variables = variables};
  EXPECT_THAT(summary_text(of_levels), Not(HasSubstr("\x1b")));
  for (const std::string& html : {report_html(of_levels), report_html(findings),
                                  summary_html(findings), plot_svg(findings)}) {
    EXPECT_THAT(html, Not(HasSubstr("<script")));
    EXPECT_THAT(html, HasSubstr("&#60;script&#62;&#39;&#34;&#38; [2J"));
  }
  EXPECT_THAT(summary_text(findings), Not(HasSubstr("\x1b")));
}

TEST(Descriptions, NameWhatSetsEachClusterApartAndNothingElse) {
  const Clustering clustering = sure_of({0, 0, 0, 1, 1}, 2);
  const std::vector<double> cells{1.0, 1, 0, 1.2, 3, 0, 1.4, 2, 0, 5.0, 1, 1, 5.4, 3, 0};
  const std::vector<Variable> variables{{{"length"}}, {{"noise"}}, {{"site"}, {"east", "west"}}};
  EXPECT_THAT(
      describe_clusters(
          {.points = {cells.data(), 5, 3}, .clustering = clustering, .variables = variables}),
      testing::ElementsAre(
          "Low length (1.20 against 2.80 overall) and mostly site \"east\" (100% against 80%).",
          "High length (5.20 against 2.80 overall) and often site \"west\" (50% against 20%)."));
}

TEST(Descriptions, TellALookAlikeFromTheLargerCluster) {
  // Clusters 1 and 2 differ from 0 in three columns, and from one another in the fourth.
  Random random(1);
  Matrix cells(600, 4);
  std::vector<int> labels(cells.rows());
  for (Index i = 0; i < cells.rows(); ++i) {
    labels[i] = i < 450 ? 0 : i < 550 ? 1 : 2;
    for (double& value : cells.row(i)) value = random.normal();
    for (Index j = 0; j < 3 && labels[i] > 0; ++j) cells(i, j) += 20;
    if (labels[i] == 2) cells(i, 3) -= 1.5;
  }
  const std::vector<std::string> sentences = describe_clusters({cells, sure_of(labels, 3)});
  EXPECT_THAT(sentences[1], Not(HasSubstr("unlike")));
  EXPECT_THAT(sentences[2], HasSubstr("; unlike cluster 1, low column4"));
}

TEST(Report, GivesASkewedColumnMediansAndALogScale) {
  Matrix spent(1001, 1);
  for (Index i = 1; i < spent.rows(); ++i) spent(i, 0) = std::pow(10, static_cast<double>(i) / 250);
  const Clustering clustering = sure_of(std::vector(1001, 0), 1);
  const Findings findings{spent, clustering, {"spent"}};
  EXPECT_THAT(summary_text(findings), ContainsRegex("median of\n +spent +100\n"));
  for (const char* text : {"spent (log scale)", ">0<", ">10<", ">100<", ">1000<"}) {
    EXPECT_THAT(plot_svg(findings), HasSubstr(text));
  }
}

TEST(Report, StaysShortForThousandsOfColumnsAndHundredsOfClusters) {
  Random random(1);
  Matrix wide(1000, 2000);
  std::vector<int> labels(wide.rows());
  for (Index i = 0; i < wide.rows(); ++i) {
    labels[i] = static_cast<int>(i % 500);
    for (double& value : wide.row(i)) value = random.normal();
  }
  const Clustering clustering = sure_of(labels, 500);
  EXPECT_LT(occurrences(summary_text({wide, clustering}), "\n"), 80);
  const std::string page = report_html({wide, clustering});
  EXPECT_LT(page.size(), 1'200'000);
  EXPECT_THAT(page, HasSubstr("Cluster 499"));
}

TEST(Plot, MarksUncertainRowsAndOutliers) {
  Clustering clustering = sure_of({0, 0, 0, 1, 1}, 2);
  const std::string plain = plot_svg({points, clustering});
  clustering.responsibilities(0, 0) = clustering.responsibilities(1, 0) = 0.6;
  clustering.outliers[4] = 1;
  const std::string marked = plot_svg({points, clustering});
  EXPECT_EQ(occurrences(marked, "fill='none'") - occurrences(plain, "fill='none'"), 2);
  EXPECT_EQ(occurrences(marked, "l8 8m") - occurrences(plain, "l8 8m"), 1);
}

TEST(Report, StaysSmallForALongTableAndStillShowsItsRareCluster) {
  Random random(1);
  Matrix many(200'000, 5);
  std::vector<int> labels(many.rows());
  for (Index i = 0; i < many.rows(); ++i) {
    labels[i] = i < 20 ? 1 : 0;
    for (double& value : many.row(i)) value = 9 * labels[i] + random.normal();
  }
  const Clustering clustering = sure_of(labels, 2);
  EXPECT_LT(report_html({many, clustering}).size(), 600'000);
  EXPECT_EQ(occurrences(plot_svg({many, clustering}), "fill='#e8850c'"), 20);
}

TEST(Report, DrawsDegenerateTablesWithFiniteNumbers) {
  for (const std::vector<double>& row :
       std::vector<std::vector<double>>{{7}, {NAN, NAN, NAN}, {1e300, -1e-300, 0, NAN, 2}}) {
    const Clustering clustering = sure_of({0}, 2);
    const Findings findings{{row.data(), 1, std::ssize(row)}, clustering};
    EXPECT_THAT(report_html(findings) + summary_text(findings),
                Not(ContainsRegex("[^a-z](nan|inf)[^a-z]")));
  }
}

TEST(Report, RefusesNamesOfAnotherTable) {
  EXPECT_THROW(std::ignore = plot_svg({points, sure_of({0, 0, 0, 1, 1}, 2), {"x"}}), InputError);
}

TEST(Evaluation, AsATableHasARowForEachSize) {
  const PredictEvaluation evaluation{
      .sizes = {{10, {1.5, 0.25}, {0.9, 0.01}}, {2000, {-0.125, 1e-7}, {1, 0}}}};
  EXPECT_EQ(to_csv(evaluation),
            "rows,nll,nll_error,coverage,coverage_error\n"
            "10,1.5,0.25,0.9,0.01\n2000,-0.125,1e-07,1,0\n");
}

}  // namespace
}  // namespace posterity
