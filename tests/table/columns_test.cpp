#include <cmath>
#include <functional>

#include "posterity/random.h"
#include "table/reading.h"

namespace posterity {
namespace {

using std::to_string;
using testing::ElementsAre;

// A measurement "x" beside the column under test.
std::string beside_x(const std::string& name, const std::function<std::string(int)>& cell,
                     int rows = 20) {
  std::string text = "x," + name + '\n';
  for (int i = 0; i < rows; ++i) text += to_string(i * 7 % 11) + ".5," + cell(i) + '\n';
  return text;
}

// Ordinary values from 30 to 36, with `odd` in one row.
std::string with_cell(const std::string& odd, int row = 3, int rows = 20) {
  return beside_x("y", [&](int i) { return i == row ? odd : to_string(30 + i % 7); }, rows);
}

TEST(Numbers, ThousandsSeparatorsAndDecimalMarks) {
  for (const char* cells :
       {"1,234.5\n-1,000,000\n2,000\n12", "1.234,5\n-1.000.000\n2.000\n12",
        "1 234,5\n−1\u00A0000\u00A0000\n2 000\n12", "1'234.5\n-1e6\n2'000\n12",
        "1,234.5\n-10,00,000\n2,000\n12", "$1,234.5\n-$1,000,000\n$2,000\n$12"}) {
    const std::string text = std::string("a\n") + cells;
    EXPECT_THAT(values_of(measure(text, {.separator = ';'})), holds({1234.5, -1e6, 2000, 12}));
  }
}

TEST(Numbers, AnotherColumnSettlesTheMark) {
  EXPECT_THAT(values_of(measure("a;b\n1.234;0,5\n987;1,5\n")), holds({1234, 0.5, 987, 1.5}));
  EXPECT_THAT(values_of(measure("a;b\n1.234;0.5\n987;1.5\n")), holds({1.234, 0.5, 987, 1.5}));
}

TEST(Numbers, AMarkThatNothingSettlesIsRefusedOrReported) {
  const std::string mixed = "a;b\n1,234;1\n987;5\n";
  EXPECT_THAT(refusal(mixed), says("refused", "line 2", "\"1,234\"", "--decimal"));
  EXPECT_THAT(values_of(measure(mixed, {.decimal = '.'})), holds({1234, 1, 987, 5}));
  EXPECT_THAT(values_of(measure(mixed, {.decimal = ','})), holds({1.234, 1, 987, 5}));
  EXPECT_THAT(refusal("a;b\n1,234;1\n9,870;5\n"),
              says("accepted", "as decimals", "--decimal point"));
  EXPECT_THAT(refusal("a,b\n\"1,234\",1\n987,5\n"), says("accepted", "as thousands"));
  EXPECT_THAT(refusal("a;b\n1,5;1\n2.5;5\n3.5;9\n"), says("refused", "line 2", "decimal point"));
}

TEST(Numbers, AMarkProvedOnlyLateInALongFileAppliesToEarlierRows) {
  std::string text = "a\tb\n";
  for (int i = 0; i < 120'000; ++i) text += i % 2 == 0 ? "1.234\t1\n" : "56\t2\n";
  text += "0,5\t3\n";
  const Measurements data = measure(text, {.threads = 3});
  EXPECT_EQ(data.values(0, 0), 1234);
  EXPECT_EQ(data.values(120'000, 0), 0.5);
}

TEST(Numbers, UsualSpellingsOfMissing) {
  for (const char* spelling :
       {"", "NA", "n/a", "NaN", "NULL", "None", "?", ".", "-", "#N/A", "#DIV/0!", "#VALUE!",
        "#NULL!", "NaT", "N.A", "---", "n.d.", "\u00A0"}) {
    EXPECT_TRUE(std::isnan(measure(with_cell(spelling)).values(3, 1))) << spelling;
  }
  EXPECT_TRUE(std::isnan(measure(with_cell("lost"), {.missing = {"lost"}}).values(3, 1)));
  EXPECT_TRUE(std::isnan(measure(with_cell("-1.0"), {.missing = {"-1"}}).values(3, 1)));
}

TEST(Numbers, AStrayCellIsRefusedWhereverItLies) {
  for (const char* stray : {"lost", "<5", "0x1F", "1.2.3", "--5", "inf", "1e999"}) {
    EXPECT_THAT(refusal(with_cell(stray)),
                says("refused", "line 5, column \"y\"", stray, "--missing"));
  }
  EXPECT_THAT(refusal(with_cell("lost", 77'777, 120'000)), says("refused", "line 77779"));
  EXPECT_THAT(refusal(with_cell("lost"), {}, {.ignore = {"y"}}), says("accepted"));
}

TEST(Numbers, AColumnWithManyWordsIsLeftOutAloud) {
  const std::string text =
      beside_x("y", [](int i) { return i % 2 == 0 ? "low" : to_string(i * i); });
  EXPECT_THAT(refusal(text), says("accepted", "mixes numbers", "--missing \"low\""));
  EXPECT_THAT(measure(text, {.missing = {"low"}}).names(), ElementsAre("x", "y"));
}

TEST(Numbers, OneUnitIsDroppedButTwoAreNotMixed) {
  EXPECT_THAT(values_of(measure("a,b\n1.5 mm,5%\n2 mm,NA\n3mm,-7%\n")),
              holds({1.5, 5, 2, NAN, 3, -7}));
  const auto mass = [](int i) { return to_string(i * i) + (i % 2 == 0 ? " g" : " kg"); };
  EXPECT_THAT(measure(beside_x("y", mass)).names(), ElementsAre("x"));
}

TEST(Numbers, OnlyEvidentCodesMeanMissing) {
  for (const char* code : {"-999", "-9999.0", "-99", "999", "999.9"}) {
    EXPECT_TRUE(std::isnan(measure(with_cell(code)).values(3, 1))) << code;
    EXPECT_THAT(warnings_of(measure(with_cell(code))), says("missing in \"y\"", "--keep-codes"));
  }
  EXPECT_EQ(measure(with_cell("-999"), {.keep_codes = true}).values(3, 1), -999);
  EXPECT_EQ(measure(with_cell("-998")).values(3, 1), -998);
  EXPECT_EQ(measure(beside_x("score", [](int i) { return to_string(99 - 3 * i); })).values(0, 1),
            99);
  EXPECT_EQ(measure(beside_x("z", [](int i) { return to_string(90 * i - 999); })).values(0, 1),
            -999);
}

TEST(Numbers, OtherCodesAreBlankedIfEvidentAndElseReported) {
  const auto with_code = [](const std::string& code) {
    return measure(beside_x("y", [&](int i) { return i % 5 == 3 ? code : to_string(30 + i % 7); }));
  };
  for (const char* code : {"998", "-888", "-32768", "-999.25", "1e20", "9.96921e36"}) {
    EXPECT_TRUE(std::isnan(with_code(code).values(3, 1))) << code;
  }
  for (const std::string code : {"-1", "-9", "5000"}) {
    EXPECT_EQ(with_code(code).values(3, 1), std::stod(code));
    EXPECT_THAT(warnings_of(with_code(code)), says("Kept", "--missing \"" + code + '"'));
  }
  EXPECT_THAT(with_code("0").warnings, ElementsAre());
  EXPECT_THAT(measure(beside_x("y", [](int i) { return to_string(i % 3 - 1); })).warnings,
              ElementsAre());

  const Measurements both =
      measure(beside_x("y", [](int i) { return to_string(i < 4 ? -999 + i % 2 : i % 9); }));
  EXPECT_THAT(both.columns[1].missing_codes, ElementsAre(-999, -998));
}

TEST(Numbers, OddButClearCellsAreRead) {
  EXPECT_EQ(measure(with_cell("31.5\u00A0")).values(3, 1), 31.5);
  EXPECT_EQ(measure(with_cell("1e-400")).values(3, 1), 0);
  EXPECT_THAT(values_of(measure("a\n5%\n0\n7%\n")), holds({5, 0, 7}));
}

TEST(Numbers, ANumberInAnotherUnitIsNotCalledMissing) {
  EXPECT_THAT(refusal(with_cell("12 kg")),
              says("refused", "line 5, column \"y\"", "12 kg", "one unit"));
  EXPECT_THAT(refusal(with_cell("12 kg")), testing::Not(says("--missing")));
}

TEST(Numbers, ThousandsInferredFromAnotherColumnAreReported) {
  EXPECT_THAT(refusal("a;b\n0,5;31.258\n1,5;32.101\n"),
              says("\"31.258\" in \"b\"", "as thousands"));
}

TEST(Numbers, TheFlagSettlesOnlyTheColumnsThatLeaveDoubt) {
  EXPECT_THAT(values_of(measure("a;b\n0,5;31.258\n1,5;32.101\n", {.decimal = '.'})),
              holds({0.5, 31.258, 1.5, 32.101}));
  EXPECT_THAT(refusal("a;b\n1,234;1\n2,345;4\n1,5;9\n", {.decimal = '.'}),
              says("refused", "line 4"));
  EXPECT_THAT(refusal("a\tb\n1\t987\n4\t1.237\n"),
              says("accepted", "as decimals", "--decimal comma"));
}

TEST(Numbers, ResultsFollowTheMarkOfMostColumns) {
  EXPECT_EQ(measure("a,b\n1.5,\"32,5\"\n2.5,\"7,5\"\n").decimal, '.');
  EXPECT_EQ(measure("a,b\n\"1,5\",\"32,5\"\n2,7\n").decimal, ',');
  EXPECT_EQ(measure("a;b\n1;32,5\n2;7\n").decimal, ',');
}

TEST(Columns, WhatIsNoMeasurementIsLeftOutAndNamed) {
  using Case = std::tuple<std::string, std::string, std::function<std::string(int)>>;
  for (const auto& [role, name, cell] : std::vector<Case>{
           {"identifiers", "customerID", [](int i) { return to_string(3 * i + 5); }},
           {"identifiers", "Order no", [](int i) { return to_string(i * 37); }},
           {"identifiers", "n", [](int i) { return to_string(100 + i * 3 % 20); }},
           {"identifiers", "ref", [](int i) { return to_string(i < 10 ? 1 + i : 5001 + i); }},
           {"identifiers", "ref", [](int i) { return to_string(900 - i - i / 7); }},
           {"identifiers", "area", [](int i) { return "0" + to_string(1000 + i * i); }},
           {"identifiers", "tag", [](int i) { return "A" + to_string(i); }},
           {"dates", "day", [](int i) { return "2024-03-" + to_string(10 + i % 3); }},
           {"dates", "day", [](int i) { return to_string(1 + i) + ".3.2024"; }},
           {"dates", "day", [](int i) { return to_string(1 + i) + " March 2024"; }},
           {"dates", "day", [](int i) { return to_string(20240301 + i % 9); }},
           {"dates", "visit_date", [](int i) { return to_string(45000 + i * i); }},
           {"identifiers", "orderid", [](int i) { return to_string(i * 37); }},
           {"identifiers", "participant", [](int i) { return to_string(i * i); }},
           {"identifiers", "SEQN", [](int i) { return to_string(i * i); }},
           {"identifiers", "customer_id_2", [](int i) { return to_string(i * i); }},
           {"identifiers", "record_no", [](int i) { return to_string(i * 7 / 8); }},
           {"identifiers", "order", [](int i) { return to_string(i / 2); }},
           {"identifiers", "zip_code", [](int i) { return to_string(10001 + i * i); }},
           {"dates", "day", [](int i) { return to_string(1 + i) + " Jan"; }},
           {"dates", "created_at", [](int i) { return to_string(1700000000 + i % 7 * 999); }},
           {"dates", "time", [](int i) { return to_string(1700000000 + i % 7) + "000"; }},
           {"dates", "Date of visit", [](int i) { return to_string(45000 + i % 7); }},
           {"dates", "month", [](int i) { return to_string(202401 + i % 12); }},
           {"dates", "v", [](int i) { return to_string(20240115103000 + i % 7); }},
           {"free text", "note", [](int i) { return "seen by " + to_string(i); }},
           {"constant", "version", [](int) { return "0.1"; }},
           {"constant", "site", [](int) { return "Oslo"; }},
           {"empty", "later", [](int i) { return i % 2 == 0 ? "" : "NA"; }},
           {"categories", "sex", [](int i) { return i % 2 == 0 ? "f" : "m"; }},
       }) {
    const Measurements data = measure(beside_x(name, cell));
    EXPECT_THAT(data.names(), ElementsAre("x")) << name;
    EXPECT_THAT(data.warnings, ElementsAre(says("as " + role, name)));
  }
}

TEST(Columns, MeasurementsThatResembleIdentifiersAreKept) {
  for (const char* name : {"lipid", "number of visits", "body_mass_index", "sales_to_date",
                           "hours_on_phone", "days_since_order_date", "time"}) {
    EXPECT_EQ(measure(beside_x(name, [](int i) { return to_string(i * i % 31); })).columns.size(),
              2);
  }
}

TEST(Columns, SortedMeasurementsAreKeptThoughTheyLieClose) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<long> heights(20 + trial % 3 * 20);
    for (long& height : heights) height = std::lround(170 + (3 + trial % 40) * random.normal());
    std::ranges::sort(heights);
    const auto cell = [&](int i) { return to_string(heights[i]); };
    EXPECT_THAT(measure(beside_x("height", cell, std::ssize(heights))).names(),
                ElementsAre("x", "height"));
  }
}

TEST(Columns, WhatOnlyMightBeNoMeasurementIsFittedAloud) {
  EXPECT_THAT(refusal(beside_x("height", [](int i) { return to_string(150 + i * i); })),
              says("Fitted \"height\"", "identifiers", "--ignore"));
  EXPECT_THAT(refusal(beside_x("class", [](int i) { return to_string(i % 3); })),
              says("Fitted \"class\"", "class labels"));
  EXPECT_THAT(refusal(beside_x("v", [](int i) { return to_string(202401 + i % 12); })),
              says("Fitted \"v\"", "dates"));
  EXPECT_THAT(measure(beside_x(
                          "age", [](int i) { return to_string(21 + i); }, 8))
                  .names(),
              ElementsAre("x", "age"));
}

TEST(Columns, RowNamesAreLeftOutEvenWithRepeatsOrGaps) {
  for (const char* text : {",a\n0,1.5\n1,2\n0,7\n", ",a\n7,1.5\n7.1,2\n8,7\n",
                           "X,a\n1,1\n2,5\n4,1\n5,5\n6,1\n7,5\n9,1\n10,5\n"}) {
    EXPECT_THAT(measure(text).names(), ElementsAre("a")) << text;
  }
}

TEST(Columns, LevelsIgnoreSpellingAndMissingIsNoLevel) {
  const auto read = [](const std::string& cells) {
    return read_category(
        Table::parse("c\n" + cells, "t", {.header = true, .skip = 0, .missing = {"lost"}}), "c");
  };
  EXPECT_THAT(read("1\n1.0\nNA\n2\nlost\n-\n").codes, ElementsAre(0, 0, -1, 1, -1, -1));
  EXPECT_THAT(read("+\n-\nNone\n").codes, ElementsAre(0, 1, 2));
  const Category sex = read("male\nMale\nmale\u00A0\nf\n");
  EXPECT_THAT(sex.codes, ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(sex.warnings, ElementsAre(says("\"male\" and \"Male\"")));
}

TEST(Columns, NamesThatDifferInASignOrANumberDoNotMatch) {
  for (const auto& [fitted, found] : {std::pair("x<5", "x>5"),
                                      {"dose_1.5", "dose_15"},
                                      {"dose_-2", "dose_2"},
                                      {"a_1_5", "a_15"}}) {
    const std::vector<NumberColumn> fit{{fitted}};
    EXPECT_THROW(std::ignore = match_columns(Table::parse(std::string(found) + "\n1\n", "t"), fit),
                 InputError)
        << fitted;
  }
}

TEST(Columns, TheUserHasTheLastWord) {
  const std::string text = beside_x("Row ID", [](int i) { return to_string(i); });
  EXPECT_THAT(measure(text, {}, {.columns = {"row_id"}}).names(), ElementsAre("Row ID"));
  EXPECT_THAT(refusal(text, {}, {.columns = {"z"}}), says("no column \"z\"", "\"Row ID\""));
  EXPECT_THAT(refusal(text, {}, {.ignore = {"x"}}), says("no usable column", "Row ID"));
}

TEST(Columns, CategoriesAreCoded) {
  const Measurements data = measure("x,c\n1,b\n2,\n4,\" a\"\"\"\n8,b\n9,\"b\"\n");
  ASSERT_EQ(data.categories.size(), 1);
  EXPECT_THAT(data.categories[0].levels, ElementsAre("b", "a\""));
  EXPECT_THAT(data.categories[0].codes, ElementsAre(0, -1, 1, 0, 0));
}

TEST(Columns, ANewTableIsMatchedByNameWithTheFitsCodesAndUnits) {
  const std::vector<NumberColumn> fit{{"body_mass", "g", {-999}}, {"x"}};
  const auto match = [&](const char* text) { return match_columns(Table::parse(text, "t"), fit); };
  EXPECT_THAT(values_of(match("X,other,Body mass\n5,a,-999\n")), holds({NAN, 5}));
  EXPECT_THROW(match("x,body_mass\n5,2 kg\n"), InputError);
  EXPECT_THROW(match("x,mass\n5,2\n"), InputError);
  EXPECT_THROW(match("x,body_mass\n5,heavy\n"), InputError);
}

}  // namespace
}  // namespace posterity
