// A guess that changes a value, or drops a row or a column, needs evidence in the cells.
#include <fmt/format.h>

#include "posterity/schema.h"
#include "support.h"
#include "table/reading.h"

namespace posterity {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

const PredictCard card{.name = "m",
                       .regression = true,
                       .max_classes = 50,
                       .max_columns = 50,
                       .missing = true,
                       .categories = true};

/// The columns `name` and y, with `times` copies of the cells.
std::string column_of(const std::vector<std::string>& cells, int times = 4,
                      const std::string& name = "x") {
  std::string text = name + ",y\n";
  for (std::size_t i = 0; i < times * cells.size(); ++i) {
    text += fmt::format("{},{}.5\n", cells[i % cells.size()], i * i % 17);
  }
  return text;
}

KnownRows known_of(const std::string& text, const InputChoice& choice = {}) {
  return read_known(Table::parse(text, "t.csv"), "y", card, choice);
}

std::vector<double> first_values(const Matrix& values, Index count) {
  std::vector<double> first;
  first.reserve(count);
  for (Index i = 0; i < count; ++i) first.push_back(values(i, 0));
  return first;
}

std::vector<double> numbers_in(const std::vector<std::string>& cells) {
  const KnownRows known = known_of(column_of(cells));
  EXPECT_THAT(known.schema.inputs.at(0).levels, IsEmpty()) << cells[0];
  return first_values(known.data.inputs, std::ssize(cells));
}

std::vector<std::string> levels_in(const std::vector<std::string>& cells,
                                   const InputChoice& choice = {}) {
  return known_of(column_of(cells), choice).schema.inputs.at(0).levels;
}

std::vector<double> read_after(const std::vector<std::string>& known,
                               const std::vector<std::string>& fresh) {
  const NewRows rows =
      read_new(Table::parse(column_of(fresh, 1), "n.csv", {.expected_names = {"x"}}),
               known_of(column_of(known)).schema, card);
  return first_values(rows.inputs, std::ssize(fresh));
}

TEST(Levels, ThatSpellOneNumberStayApart) {
  EXPECT_THAT(levels_in({"3.10", "3.1", "3.9"}), ElementsAre("3.1", "3.10", "3.9"));
  EXPECT_THAT(levels_in({"0417", "417", "2050"}), ElementsAre("0417", "417", "2050"));
  EXPECT_THAT(levels_in({"01", "1", "2"}, {.categories = {"x"}}), ElementsAre("01", "1", "2"));
  EXPECT_THAT(levels_in({"1", "1.0", "2"}, {.categories = {"x"}}), ElementsAre("1", "2"));
  EXPECT_THAT(levels_in({"3.10", "3.1", "3.9"}, {.columns = {"x"}}), IsEmpty());
  // Two exports, joined.
  EXPECT_THAT(numbers_in({"1.5", "2.5", "3.5", "1.50", "2.50", "3.50"}),
              holds({1.5, 2.5, 3.5, 1.5, 2.5, 3.5}));
}

TEST(Levels, AreNotLostToRoundingOrToDates) {
  EXPECT_THAT(levels_in({"100000000000000001", "100000000000000002"}), testing::SizeIs(2));
  EXPECT_THAT(levels_in({"1.10.2", "1.1.2", "2.0.1"}), testing::SizeIs(3));
}

TEST(Levels, IncludeNaAmongItsLike) {
  EXPECT_THAT(levels_in({"NA", "EU", "AS"}), ElementsAre("AS", "EU", "NA"));
  EXPECT_THAT(levels_in({"NA", "north", "south"}), ElementsAre("north", "south"));
  EXPECT_THAT(levels_in({"\"EU\"", "NA", "\"AS\""}), ElementsAre("AS", "EU"));
  EXPECT_THAT(levels_in({"9E", "2E", "4E"}), ElementsAre("2E", "4E", "9E"));
  EXPECT_THAT(levels_in({"0", "1", "2", "1", "2", "3+"}), ElementsAre("0", "1", "2", "3+"));
  EXPECT_THAT(levels_in({"1 - Married", "2 - Single"}), ElementsAre("1 - Married", "2 - Single"));
  EXPECT_THAT(levels_in({"TRUE", "FALSE", "1", "0"}), ElementsAre("FALSE", "TRUE"));
}

TEST(NewRows, MatchLevelsInAnotherSpelling) {
  EXPECT_THAT(read_after({"TRUE", "FALSE"}, {"1", "0", "yes", "2"}), holds({1, 0, 1, 2}));
  EXPECT_THAT(read_after({"1", "0"}, {"TRUE", "no"}), holds({1, 0}));
  EXPECT_THAT(read_after({"NA", "EU", "AS"}, {"NA", "", "n/a"}), holds({2, NAN, NAN}));
  EXPECT_THAT(read_after({"0417", "0520"}, {"520", "0417"}), holds({1, 0}));
  EXPECT_THAT(read_after({"3.10", "3.1"}, {"3.10", "3.1", "3.100"}), holds({1, 0, 2}));
}

TEST(NewRows, AreReadWithoutRegardToEachOther) {
  const std::vector<std::string> small{"11", "14", "12", "17", "13"};
  EXPECT_THAT(read_after(small, {"999"}), holds({999}));
  EXPECT_THAT(read_after(small, {"999", "12", "13", "11", "14", "12"}),
              holds({999, 12, 13, 11, 14, 12}));
  EXPECT_THAT(read_after({"(2.50)", "-", "4.25"}, {"-", "1.5"}), holds({0, 1.5}));
  EXPECT_THAT(read_after(small, {"-", "(1.5)"}), holds({NAN, -1.5}));
}

TEST(NewRows, WithSharesForPercentagesAreRefused) {
  EXPECT_THAT([] { return read_after({"29.1%", "55%"}, {"0.291"}); }, refuses("percentages"));
  EXPECT_THAT([] { return read_after({"0.291", "0.55"}, {"29.1%"}); }, refuses("percentages"));
  EXPECT_THAT(read_after({"29.1%", "55%"}, {"31.5", "0.5"}), holds({31.5, 0.5}));
}

TEST(MissingCodes, AreForeignToTheirColumn) {
  EXPECT_THAT(numbers_in({"9.99", "19.99", "99.99"}), holds({9.99, 19.99, 99.99}));
  EXPECT_THAT(numbers_in({"5", "10", "99"}), holds({5, 10, 99}));
  EXPECT_THAT(numbers_in({"1", "2", "3", "4", "98", "99"}), holds({1, 2, 3, 4, NAN, NAN}));
  EXPECT_THAT(numbers_in({"1", "2", "3", "77", "88"}), holds({1, 2, 3, NAN, NAN}));
  EXPECT_THAT(numbers_in({"61", "77", "88", "98", "99"}), holds({61, 77, 88, 98, 99}));
}

TEST(Notations, AreNumbers) {
  EXPECT_THAT(numbers_in({"(224.67)", "-", "\"1,200.50\""}), holds({-224.67, 0, 1200.5}));
  EXPECT_THAT(numbers_in({"($2.50)", "$ -", "$(3.25)", "$4.75"}), holds({-2.5, 0, -3.25, 4.75}));
  EXPECT_THAT(numbers_in({"2.50-", "3.25"}), holds({-2.5, 3.25}));
  EXPECT_THAT(numbers_in({"USD 12.50", "USD -3.25", "USD 7"}), holds({12.5, -3.25, 7}));
  EXPECT_THAT(numbers_in({"26:05:09", "0:00:01.5", "5:09"}), holds({93'909, 1.5, 309}));
  EXPECT_THAT(numbers_in({"1 days 02:05:09", "0 days 00:01:00"}), holds({93'909, 60}));
  EXPECT_THAT(numbers_in({"1 - Not at all", "2", "Very much (7)"}), holds({1, 2, 7}));
  EXPECT_THAT(numbers_in({"'-5.0 °C", "2.5 °C"}), holds({-5, 2.5}));
  EXPECT_THAT(warnings_of(measure(column_of({"08:30", "17:45", "12:00"}))),
              says("as dates: \"x\""));
}

TEST(Notations, WithALimitAreRefusedByIt) {
  const std::string text = column_of({"<0.8", "1.5", "2.5", "<0.8"});
  EXPECT_THAT(refusal(text), says("line 2", "\"<0.8\"", "limit"));
  EXPECT_THAT(refusal_of([&] { return read_known(Table::parse(text, "t.csv"), "x", card); }),
              says("\"<0.8\""));
}

TEST(Notations, WithLabelsAreForScalesOnly) {
  for (const std::string cell : {"12 crates", "2 million"}) {
    EXPECT_THAT(refusal(column_of({"3", "40", "7", "25", "1", cell})), says("refused", cell));
  }
}

TEST(MissingCodes, ThatMayBeAnswersAreNamed) {
  EXPECT_THAT(refusal(column_of({"1", "2", "3", "8", "9"}, 6)), says("Kept 8", "Kept 9"));
  EXPECT_THAT(refusal(column_of({"1", "2", "3", "4", "-8", "-9"}, 6)), says("Kept -8", "Kept -9"));
}

TEST(TickedBoxes, AreNoDecimals) {
  EXPECT_THAT(levels_in({"1", "2", "\"2,4\""}), ElementsAre("1", "2", "2,4"));
  EXPECT_THAT(levels_in({"1", "2", "3", "4", "5", "\"1,3,4\""}), testing::SizeIs(6));
  EXPECT_THAT(values_of(measure("a;b\n1,5;7\n2;3\n2,5;9\n")), holds({1.5, 7, 2, 3, 2.5, 9}));
}

TEST(Names, AloneLeaveNothingOut) {
  const std::vector<std::string> cells{"80", "95", "71", "88", "103", "64"};
  for (const std::string name : {"ID_mm", "price_index", "flowering_date"}) {
    for (const int times : {1, 4}) {
      EXPECT_THAT(measure(column_of(cells, times, name)).names(), ElementsAre(name, "y"));
    }
  }
  EXPECT_THAT(measure(column_of({"12000", "45100", "38000"}, 2, "jobs_created")).names(),
              testing::SizeIs(2));
  EXPECT_THAT(measure(column_of(cells, 1, "shop_id")).names(), ElementsAre("y"));
  EXPECT_THAT(known_of(column_of(cells, 4, "shop_id")).schema.inputs.at(0).levels,
              testing::SizeIs(6));
}

TEST(Summaries, AgreeWithTheirRows) {
  const auto rows = [](const std::string& text) {
    return Table::parse("k,a,b\n" + text, "t.csv").rows();
  };
  const std::string first = "p,1.5,10\nq,2.5,30\n";
  const std::string second = "r,4,25\ns,6,15\n";
  EXPECT_EQ(rows(first + second + "Max,3,20\n"), 5);
  EXPECT_EQ(rows(first + second + "Max,6,30\nMean,3.5,20\n"), 4);
  EXPECT_EQ(rows(first + "North Total,4,40\n" + second + "South Total,10,40\nGrand Total,14,80\n"),
            4);
  EXPECT_EQ(rows(first + second + "All,14,80\n"), 4);
  EXPECT_EQ(rows(first + second + "All Saints,3,70\n"), 5);
  EXPECT_EQ(rows("Total,14,80\n" + first + second), 4);
  EXPECT_EQ(rows(first + "Average,3,12\n" + second + "Average,5.5,11\n"), 6);
  EXPECT_THAT(refusal("k,a,b\n" + first + second + "Total,50,900\n"),
              says("refused", "line 6", "--skip-footer 1", "--skip-footer 0"));
}

TEST(Headers, OfSurveysHaveSeveralLines) {
  const std::string names = "Q1,Q2\nHow long?,How wide?\n";
  const std::string codes = R"("{""ImportId"":""QID1""}","{""ImportId"":""QID2""}")"
                            "\n";
  const std::string rows = "1.5,20\n2.5,10\n4.25,70\n3.5,40\n";
  for (const std::string& top : {names, names + codes}) {
    const Measurements data = measure(top + rows);
    EXPECT_THAT(data.names(), ElementsAre("Q1", "Q2"));
    EXPECT_EQ(data.values.rows(), 4);
  }
  EXPECT_EQ(Table::parse(names + codes + "yes,no\nno,no\n", "t.csv").rows(), 2);
  EXPECT_EQ(measure("Q1,Q2\n1 - Low,7 - High\n2,3\n4,5\n3,6\n").values.rows(), 4);
}

TEST(Quotes, ThatEncloseRowsAreRefused) {
  EXPECT_THAT(refusal("a,note\n1,ok\n2,\"\n3,ok\n4,\"\n5,ok\n"),
              says("refused", "line 3", "line 5", "quote"));
  EXPECT_THAT(refusal("a,note\n1,ok\n2,\"well,\nthen, so\"\n5,ok\n"), Not(says("refused")));
}

TEST(Separators, AreTheOnesThatLeaveNumbers) {
  EXPECT_THAT(measure("x,y,tags|a|b\n1.5,2,p|q|r\n2.5,7,s|t|u\n").names(), ElementsAre("x", "y"));
  EXPECT_THAT(measure("name, first;x\nDoe, J;1\nRoe, K;5\n").names(), ElementsAre("x"));
  EXPECT_THAT(refusal("x,y,a|b|c\n1.5,2,1|2|3\n2.5,7,4|5|6\n"), says("refused", "--separator"));
}

TEST(StatedColumns, KeepTheirTypes) {
  const std::vector<double> codes{0, 1, 2, 3, 0, 1, 2, 3};
  const Table table = Table::from_columns(
      {{"kind", ColumnType::category, codes, {"NA", "1.10", "1.1", "-", "unused"}},
       {"when", ColumnType::time, {0, 86'400.5, 2, 3, 4, 5, 6, 7}},
       {"length", ColumnType::text, codes, {"2 mm", "NA", "4 mm", "5 mm"}}},
      "X");
  const Inputs inputs = choose_inputs(table, card);
  ASSERT_EQ(inputs.columns.size(), 2);
  EXPECT_THAT(inputs.columns[0].levels, ElementsAre("1.1", "1.10", "-", "NA"));
  EXPECT_EQ(inputs.values(2, 1), 4);
  EXPECT_EQ(table.cell(1, 1), "1970-01-02 00:00:00.500000");
  EXPECT_THROW((void)Table::from_columns({{"k", ColumnType::category, {1}, {"a"}}}, "X"),
               InputError);
}

TEST(StatedColumns, ATimeWithAZoneThatIsNamedAsAnInputIsANumber) {
  const Table table =
      Table::from_columns({{"at", ColumnType::time, {1.7e9, 1.8e9, 1.9e9}, {"Europe/Berlin"}},
                           {"x", ColumnType::number, {5, 7.5, 2}, {"stray"}}},
                          "X");
  const Inputs inputs = choose_inputs(table, {.max_columns = 2}, {.columns = {"at", "x"}});
  EXPECT_EQ(inputs.values(1, 0), 1.8e9);
  EXPECT_EQ(inputs.values(1, 1), 7.5);
}

TEST(StoredColumns, AreNumbersOnlyWhereThatLosesNothing) {
  const auto columns =
      Table::parse("a,b,c,d\n1.5,0417,9007199254740993,2 mm\nNA,5,1,3 mm\n", "t.csv").columns();
  EXPECT_THAT(columns[0].values, holds({1.5, NAN}));
  EXPECT_THAT(Table::parse("n\n6.02e23\n1.5\n", "t.csv").columns()[0].values,
              holds({6.02e23, 1.5}));
  EXPECT_THAT(columns[1].levels, ElementsAre("0417", "5"));
  EXPECT_THAT(columns[2].levels, ElementsAre("9007199254740993", "1"));
  EXPECT_THAT(columns[3].levels, ElementsAre("2 mm", "3 mm"));
}

}  // namespace
}  // namespace posterity
