#include "posterity/schema.h"

#include <fmt/format.h>

#include "support.h"
#include "table/reading.h"

namespace posterity {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Names = std::vector<std::string>;

const PredictCard any_table{.name = "any",
                            .regression = true,
                            .max_classes = 100,
                            .max_columns = 100,
                            .missing = true,
                            .categories = true};
const PredictCard only_numbers{.name = "plain", .regression = true, .max_columns = 5};

KnownRows known(const std::string& text, const InputChoice& choice = {},
                const PredictCard& model = any_table, std::optional<Task> task = std::nullopt) {
  return read_known(Table::parse(text, "k.csv"), "y", model, choice, task);
}

NewRows fresh(const KnownRows& rows, const std::string& text,
              const PredictCard& model = any_table) {
  return read_new(Table::parse(text, "n.csv"), rows.schema, model);
}

// A table of 30 rows, of which `row(i)` gives each.
template <class Row>
std::string table_of(std::string header, const Row& row) {
  for (int i = 0; i < 30; ++i) header += '\n' + row(i);
  return header;
}

Names names_of(const KnownRows& rows) {
  Names names;
  for (const Variable& input : rows.schema.inputs) names.push_back(input.name);
  return names;
}

std::vector<double> cells(const Matrix& values) {
  return {values.data(), values.data() + values.rows() * values.cols()};
}

template <class Rows>
std::string said(const Rows& rows) {
  return warnings_of({.warnings = rows.warnings});
}

TEST(KnownRows, KeepTheTablesOrderAndSortTheLevels) {
  const KnownRows rows = known("site,y,mass\nwest,b,1.5\neast,a,\n,b,2\nWest,10,3\neast,9,4\n");
  EXPECT_EQ(names_of(rows), (Names{"site", "mass"}));
  EXPECT_THAT(rows.schema.inputs[0].levels, ElementsAre("east", "west"));
  EXPECT_THAT(rows.data.is_category, ElementsAre(true, false));
  EXPECT_THAT(cells(rows.data.inputs), holds({1, 1.5, 0, NAN, NAN, 2, 1, 3, 0, 4}));
  EXPECT_THAT(rows.schema.target.levels, ElementsAre("9", "10", "a", "b"));
  EXPECT_THAT(rows.data.targets, holds({3, 2, 3, 1, 0}));
  EXPECT_EQ(rows.data.num_classes, 4);
}

TEST(KnownRows, CaseTellsClassesApartAndLevelsWhereItHasAMeaning) {
  const KnownRows rows =
      known("gene,unit,sex,y\nAA,mW,male,a\nAa,MW,Male,A\naa,kW,female,b\nAA,mW,male,a\n");
  EXPECT_THAT(rows.schema.inputs[0].levels, ElementsAre("AA", "Aa", "aa"));
  EXPECT_THAT(rows.schema.inputs[1].levels, ElementsAre("kW", "MW", "mW"));
  EXPECT_THAT(rows.schema.inputs[2].levels, ElementsAre("female", "male"));
  EXPECT_THAT(rows.schema.target.levels, ElementsAre("A", "a", "b"));
  EXPECT_THAT(said(rows), says(R"("a" and "A", are kept apart)", R"("Male", count as one)"));

  // "aA" and "mw" could each be several levels, and so are none.
  const NewRows found =
      fresh(rows, "gene,unit,sex,y\naa,MW,MALE,a\nAa,KW,male,A\naA,mw,Female,B\n");
  EXPECT_THAT(cells(found.inputs), holds({2, 1, 1, 1, 0, 1, 3, 3, 0}));
  EXPECT_THAT(found.targets, holds({1, 0, 2}));
}

TEST(KnownRows, InferTheTask) {
  const auto with_target = [](const auto& target) {
    return known(
        table_of("x,y", [&](int i) { return fmt::format("{}.5,{}", i * 7 % 11, target(i)); }));
  };
  EXPECT_EQ(with_target([](int i) { return i % 3 == 0 ? "yes" : "no"; }).data.num_classes, 2);
  EXPECT_EQ(with_target([](int i) { return i % 2; }).data.num_classes, 2);
  EXPECT_EQ(with_target([](int i) { return i % 12; }).data.num_classes, 0);
  EXPECT_EQ(with_target([](int i) { return i % 3 + 0.5; }).data.num_classes, 0);
  EXPECT_EQ(with_target([](int i) { return fmt::format("{} kg", i % 2 + 1); }).data.num_classes, 0);

  const KnownRows constant = with_target([](int) { return 7; });
  EXPECT_EQ(constant.data.num_classes, 0);
  EXPECT_THAT(constant.data.targets, testing::Each(7));
  const KnownRows grades = with_target([](int i) { return i % 4; });
  EXPECT_EQ(grades.data.num_classes, 4);
  EXPECT_THAT(said(grades), says("--task regression"));

  EXPECT_THAT([&] { with_target([](int i) { return fmt::format("note {}", i); }); },
              refuses("hardly repeats"));
  EXPECT_THAT([&] { with_target([](int i) { return i == 20 ? "lost" : std::to_string(i); }); },
              refuses("line 22", "--missing \"lost\""));
}

TEST(KnownRows, TheCallerAndTheModelOverruleTheTarget) {
  const std::string text = "x,y\n0.1,0\n0.2,1\n0.3,1\n";
  EXPECT_EQ(known(text, {}, any_table, Task::regression).data.num_classes, 0);
  EXPECT_EQ(known(text, {}, only_numbers).data.num_classes, 0);
  EXPECT_THAT([&] { known(text, {}, only_numbers, Task::classification); },
              refuses("regression only"));
  EXPECT_THAT([&] { known("x,y\n1,a\n2,b\n", {}, only_numbers); },
              refuses("line 2", "not classify"));
}

TEST(KnownRows, RowsWithoutATargetBringNothing) {
  const KnownRows rows = known("x,site,y\n1,a,0.5\nbroken,b,NA\n2,a,1.5\n3,c,\n4,d,2\n5,d,3\n");
  EXPECT_THAT(cells(rows.data.inputs), holds({1, 0, 2, 0, 4, 1, 5, 1}));
  EXPECT_THAT(said(rows), says("2 rows without a target, starting at line 3"));
  EXPECT_THAT([] { known("x,y\n1,\n2,\n"); }, refuses("nothing to learn"));
}

TEST(KnownRows, EvenStepsAreInputsButIdentifiersDatesAndTextAreNot) {
  const KnownRows rows = known(table_of("id,year,t,day,note,same,y", [](int i) {
    return fmt::format("{0},{1},{0},2024-01-{2:02},note {0},4,{0}.5", i, 1990 + i, i + 1);
  }));
  EXPECT_EQ(names_of(rows), (Names{"year", "t"}));
  EXPECT_THAT(rows.warnings,
              ElementsAre(says("identifiers", "\"id\""), says("dates", "\"day\""),
                          says("free text", "\"note\""), says("constant", "\"same\"")));
}

TEST(KnownRows, ALoneColumnIsUsedWhateverItLooksLike) {
  for (const std::string name : {"X", "index", "id"}) {
    const KnownRows rows =
        known(table_of(name + ",y", [](int i) { return fmt::format("{},{}.5", i + 1, i % 7); }));
    EXPECT_EQ(names_of(rows), Names{name});
    EXPECT_THAT(said(rows), says("for want of another input"));
  }
}

TEST(KnownRows, CategoriesAloneAreEnough) {
  const KnownRows rows = known("vote,region,y\nyes,n,a\nno,s,b\nyes,s,a\n?,n,b\n");
  EXPECT_THAT(cells(rows.data.inputs), holds({1, 0, 0, 1, 1, 1, NAN, 0}));
  EXPECT_THAT(cells(fresh(rows, "region,vote\ns,no\n").inputs), holds({0, 1}));
}

TEST(KnownRows, ColumnsCanBeChosenAndDeclared) {
  const std::string text = "id,ward,mass,y\n1,30,2.5,0.1\n2,10,3.5,0.2\n3,30,1.5,0.3\n";
  EXPECT_EQ(names_of(known(text, {.columns = {"mass", "id"}})), (Names{"id", "mass"}));
  const KnownRows rows = known(text, {.ignore = {"mass"}, .categories = {"ward"}});
  EXPECT_THAT(cells(rows.data.inputs), holds({1, 0, 1}));
  EXPECT_THAT(cells(fresh(rows, "ward\n30.0\n20\n").inputs), holds({1, 2}));
}

TEST(KnownRows, AModelOfPlainNumbersKeepsConstantsAndNamesWhatItCannotTake) {
  const std::string text = "a,b,site,y\n0.5,0.1,n,1\n0.5,0.2,n,2\n0.5,0.3,s,3\n0.5,0.4,s,4\n";
  const KnownRows rows = known(text, {}, only_numbers);
  EXPECT_EQ(names_of(rows), (Names{"a", "b"}));
  EXPECT_THAT(said(rows), says("\"site\"", "takes no categories"));
  EXPECT_THAT([&] { known(text, {.columns = {"site"}}, only_numbers); }, refuses("only numbers"));
  EXPECT_THAT([&] { fresh(rows, "a,b\n1,2\n1,\n", only_numbers); },
              refuses("n.csv, line 3, column \"b\"", "no missing cells"));
}

TEST(NewRows, AreMatchedByNameWithUnseenLevelsAndSomeTargets) {
  const KnownRows rows = known("mass,sign,y\n1,+,a\n2,-,b\n3,+,a\n4,-,b\n");
  const NewRows some = fresh(rows, "Y,extra,sign,mass\nB,1,-,7\n,2,x,\nz,3,,9\n");
  EXPECT_THAT(cells(some.inputs), holds({7, 1, NAN, 2, 9, NAN}));
  EXPECT_THAT(some.targets, holds({1, NAN, NAN}));
  EXPECT_THAT(said(some), says("\"x\"", "\"z\"", "\"Y\" for \"y\""));
  EXPECT_THAT(fresh(rows, "sign,mass\n+,1\n").targets, IsEmpty());
  EXPECT_THAT([&] { fresh(rows, "sign,y\n+,a\n"); }, refuses("no column \"mass\""));
}

TEST(NewRows, SpacingDoesNotTellLevelsApartAndEmptyRowsAreNamed) {
  const KnownRows rows =
      known("site,mass,y\nold town,1,0.5\nold\u00A0town,2,1.5\nhill,3,2\nhill,4,3\n");
  EXPECT_THAT(rows.schema.inputs[0].levels, ElementsAre("hill", "old town"));
  const NewRows some = fresh(rows, "site,mass\nOld  town,1\n,\n");
  EXPECT_THAT(cells(some.inputs), holds({1, 1, NAN, NAN}));
  EXPECT_THAT(some.warnings, ElementsAre(says("1 row with no measurement", "line 3")));
  EXPECT_THAT(said(fresh(rows, "site,mass\n,1\n")), says("\"site\" is empty"));
}

TEST(NewRows, ABlankTargetIsNoTargetAndAnInputIsNeverTakenForOne) {
  const KnownRows rows = known("Y,y\n1,0.5\n2,1.5\n3,2.5\n");
  EXPECT_THAT(fresh(rows, "Y\n4\n").targets, IsEmpty());
  const NewRows blank = fresh(rows, "Y,y\n4,\n");
  EXPECT_THAT(blank.targets, IsEmpty());
  EXPECT_THAT(blank.warnings, IsEmpty());
}

}  // namespace
}  // namespace posterity
