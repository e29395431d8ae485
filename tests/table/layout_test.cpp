#include <cmath>

#include "table/reading.h"

namespace posterity {
namespace {

using testing::ElementsAre;

const std::vector<double> six{1.5, 20, 2.5, 10, 4.25, 70};

TEST(Layout, EveryDialectGivesTheSameNamesAndNumbers) {
  for (const char* text : {
           "a,b\n1.5,20\n2.5,10\n4.25,70\n",
           "a,b\n1.5,20\n2.5,10\n4.25,70",
           "a;b\n1.5;20\n2.5;10\n4.25;70\n",
           "a;b\n1,5;20\n2,5;10\n4,25;70\n",
           "a\tb\n1,5\t20\n2,5\t10\n4,25\t70\n",
           "a|b\n1.5|20\n2.5|10\n4.25|70\n",
           "  a    b\n 1.5  20 \n 2.5  10\n4.25  70\n",
           "a,b\r1.5,20\r2.5,10\r4.25,70\r",
           "\xEF\xBB\xBF\"a\",\"b\"\r\n\"1.5\",\"20\"\r\n2.5,10\n4.25,70\r\n\r\n",
           "a , b\n1.5 , 20\n\n   \n2.5, \"10\" \n+4.25,7e1\n",
           "a,b\n\"1,5\",20\n\"2,5\",10\n\"4,25\",70\n",
           "a,b,\n1.5,20,\n2.5,10,\n4.25,70,\n",
           "a,b\n1.5,20,\n2.5,10,\n4.25,70,\n",
           "a,b,\n1.5,20\n2.5,10\n4.25,70\n",
           "My title\n\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "My title\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "My title,\n,\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "Made by,Ann\nRows,3\n\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "# one, two, three\nsep=;\na;b\n1.5;20\n2.5;10\n4.25;70\n",
           "a,b\nmm,kg\n1.5,20\n2.5,10\n4.25,70\n",
           "a,b\n,kg\n1.5,20\n2.5,10\n4.25,70\n",
           "Fish, spring survey\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "# made by x,today\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "a b\n1,5 20,0\n2,5 10,0\n4,25 70,0\n",
           "a,b,\"remark; free\"\n1.5,20,\"x; 1\"\n2.5,10,\"x; 2\"\n4.25,70,\"x; 3\"\n",
           "n,a,b\nx,1.5,20\ny,2.5,10\nz,4.25,70\nTotal,8.25,100\nAverage,2.75,33\n,,\n",
           "a,b\n1.5,20\n2.5,10\n4.25,70\n,\nSource: ONS,\n",
           "a,b\n1.5,20\n2.5,10\n4.25,70\n\nFigures are rounded\n",
           "Size,Size\na,b\n1.5,20\n2.5,10\n4.25,70\n",
           "\"\",\"a\",\"b\"\n\"1\",1.5,20\n\"2\",2.5,10\n\"7\",4.25,70\n",
           "\"a\",\"b\"\n\"1\",1.5,20\n\"2\",2.5,10\n\"7\",4.25,70\n",
           "\"a\" \"b\"\n\"x 1\" 1.5 20\n\"x 2\" 2.5 10\n\"x 3\" 4.25 70\n",
           "a\tb\nann\t1.5\t20\nbob\t2.5\t10\ncy\t4.25\t70\n",
           "a,note,b\n1.5,\"x,\n\"\"y\"\"\",20\n2.5,5\" disk,10\n4.25,a;b,70\n",
       }) {
    SCOPED_TRACE(text);
    ASSERT_THAT(refusal(text), testing::StartsWith("accepted"));
    EXPECT_THAT(measure(text).names(), ElementsAre("a", "b"));
    EXPECT_THAT(values_of(measure(text)), holds(six));
  }
}

TEST(Layout, AFirstLineOfNumbersIsARowAndSaysSo) {
  for (const char* text :
       {"1.5,20\n2.5,10\n4.25,70\n", "1,5;20\n2,5;10\n4,25;70\n",
        "Title\n\n1.5,20\n2.5,10\n4.25,70\n", "x,1.5,20\ny,2.5,10\nz,4.25,70\n"}) {
    EXPECT_THAT(values_of(measure(text)), holds(six)) << text;
    EXPECT_THAT(warnings_of(measure(text)), says("--header")) << text;
  }
}

TEST(Layout, NumbersThatCountTheColumnsAreNames) {
  std::string rows;
  for (int i = 0; i < 12; ++i) rows += std::to_string(i + 0.25) + ",7.5\n";
  EXPECT_THAT(Table::parse("0,1\n" + rows, "t").names(), ElementsAre("0", "1"));
  EXPECT_THAT(Table::parse("2019,2020\n" + rows, "t").names(), ElementsAre("2019", "2020"));
  EXPECT_EQ(Table::parse("3,9\n" + rows, "t").rows(), 13);
  EXPECT_EQ(Table::parse("3,9\n" + rows, "t", {.header = true}).rows(), 12);
  EXPECT_EQ(Table::parse("0,1\n" + rows, "t", {.header = false}).rows(), 13);
}

// Twelve rows: a name or a number, then three measurements.
std::string twelve_rows(const std::string& prefix = "r") {
  std::string rows;
  for (int i = 0; i < 12; ++i)
    rows += prefix + std::to_string(i) + ",3" + std::to_string(i % 5) + ".5,7.5,9.25\n";
  return rows;
}

TEST(Layout, YearsDosesAndWavelengthsAreNames) {
  for (const std::string title :
       {"", "Data Source,World Development Indicators,,\n", "Updated,2024,,\n"}) {
    for (const std::string header :
         {"id,2019,2020,2021", "Country,2015,2000,1990", "sample,400.5,401.0,401.5",
          "name,total,2019,2020", "gene,0h,6h,24h"}) {
      for (const char* prefix : {"r", ""}) {
        const Table table = Table::parse(title + header + '\n' + twelve_rows(prefix), "t");
        EXPECT_EQ(table.rows(), 12) << title << header;
        EXPECT_THAT(header, testing::EndsWith(table.names().back()));
      }
    }
  }
  EXPECT_THAT(Table::parse("GDP,\n1990,2000\n1.5,2\n3.5,7\n", "t").names(),
              ElementsAre("1990", "2000"));
  EXPECT_THAT(refusal("n,a,b,c\nx,400,500,600\n" + twelve_rows()),
              says("Line 2 was read as a row"));
}

TEST(Layout, RowsWithoutValuesDoNotHideTheHeader) {
  std::string text = "Title,,,\nn,a,b,c\n" + twelve_rows();
  for (int i = 0; i < 300; ++i) text += ",,,\n";
  EXPECT_THAT(Table::parse(text, "t").names(), ElementsAre("n", "a", "b", "c"));
  EXPECT_EQ(Table::parse(text, "t").rows(), 312);
}

TEST(Layout, AFooterIsSkippedOnlyIfEvidentOrAskedFor) {
  const std::string table = "n,a,b,c\n" + twelve_rows();
  EXPECT_THAT(refusal(table + "\nTotal,1,2,3\n"), says("from line 14", "--skip-footer 0"));
  EXPECT_EQ(Table::parse(table + "Total,1,2,3\n", "t", {.skip_footer = 0}).rows(), 13);
  EXPECT_THAT(refusal(table + "Total Energies,1,2,3\n,,,\n"),
              says("Line 14 was read", "--skip-footer 2"));
  EXPECT_EQ(Table::parse(table + "Average,1,2,3\nGood,1,2,3\nAverage,1,2,3\n", "t").rows(), 15);
  EXPECT_THAT(refusal(table + "end\n\n"), says("refused", "--skip-footer 1"));
  EXPECT_EQ(Table::parse(table + "end\n\n", "t", {.skip_footer = 1}).rows(), 12);
  EXPECT_THAT(refusal(table, {.skip_footer = 99}), says("no rows"));
}

TEST(Layout, OnlyUnitsAreSkippedBelowTheHeader) {
  const std::string text = "n,a,b,c\nbob,absent,absent,absent\n" + twelve_rows();
  EXPECT_THAT(refusal(text), says("refused", "line 2", "--missing \"absent\""));
  EXPECT_EQ(Table::parse(text, "t", {.missing = {"absent"}}).rows(), 13);
  EXPECT_EQ(Table::parse("a,b\nmm,kg\n1,2\n", "t", {.header = true, .skip = 0}).rows(), 2);
  EXPECT_THAT(refusal("My data\nlen\n1\n2\n7\n"), says("refused", "--skip 1"));
}

TEST(Layout, DecimalCommasWithoutAHeaderAreReadOrReported) {
  EXPECT_THAT(values_of(measure("31,29\n32,05\n")), holds({31.29, 32.05}));
  EXPECT_THAT(refusal("31,29\n32,45\n"), says("two columns", "--separator semicolon"));
  EXPECT_THAT(values_of(measure("31,29\n32,45\n", {.separator = ';'})), holds({31.29, 32.45}));
}

TEST(Layout, OneColumnIsNotSplit) {
  EXPECT_THAT(values_of(measure("mass\n1,5\n2,25\n3,5\n")), holds({1.5, 2.25, 3.5}));
  EXPECT_THAT(values_of(measure("mass\n1,5\n2\n3\n")), holds({1.5, 2, 3}));
  EXPECT_THAT(values_of(measure("body mass\n1.5\n\"\"\n3\n")), holds({1.5, NAN, 3}));
  EXPECT_THAT(values_of(measure("body mass\n1.5 kg\n2 kg\n3 kg\n")), holds({1.5, 2, 3}));
  EXPECT_THAT(values_of(measure("mass\n1 500\n2 250\n3 000\n")), holds({1500, 2250, 3000}));
}

TEST(Layout, SkipSettlesWhereTheTableStarts) {
  const std::string text = "x,y\n9,8\na,b\n1.5,20\n2.5,10\n4.25,70\n";
  EXPECT_THAT(values_of(measure(text, {.skip = 2})), holds(six));
  EXPECT_THAT(refusal(text, {.skip = 99}), says("no rows"));
}

TEST(Layout, RowsOfBareSeparatorsAreKept) {
  EXPECT_THAT(refusal("a,b\n1,2\n3,5\n,\n,\n"), says("Kept 2 rows", "line 4"));
  EXPECT_THAT(values_of(measure("a,b\n,\n1,2\n3,5\n,\n")), holds({NAN, NAN, 1, 2, 3, 5, NAN, NAN}));
}

TEST(Layout, AFaultyFirstRowIsNeverTakenForATitle) {
  EXPECT_THAT(refusal("a,b\n1,2,3\n3,4\n5,7\n6,9\n"), says("refused", "line 2"));
  EXPECT_THAT(refusal("a,b\noops,2\n3,4\n5,7\n6,9\n"), says("refused", "line 2", "oops"));
  EXPECT_THAT(refusal("a\noops\n3\n5\n6\n"), says("refused", "line 2", "oops"));
  EXPECT_THAT(refusal("1,2,3\n3,4\n5,7\n6,9\n"), says("refused", "line 1"));
  EXPECT_THAT(refusal("1\n3,4.5\n5,7.5\n6,9.5\n"), says("refused", "line 1"));
}

TEST(Layout, MalformedFilesAreRefusedAtTheirLine) {
  EXPECT_THAT(refusal(""), says("no rows"));
  EXPECT_THAT(refusal("a,b\n"), says("no rows"));
  EXPECT_THAT(refusal("a,b\n1,2\n\n3,4\n5\n"), says("line 5", "expected 2 fields, found 1"));
  EXPECT_THAT(refusal("a,b\n1,\"x\ny\"\n3,z\n5,z,z\n"), says("line 5", "found 3"));
  EXPECT_THAT(refusal("1,5;2,5\n1,5;2,5\n3,5;4,5;7\n1,5;2,5\n1,5;2,5\n1,5;2,5\n"),
              says("line 3", "expected 2 fields"));
  EXPECT_THAT(refusal("a,b\n1,2\n3,\"4\n5,6\n"), says("line 3", "quote"));
  EXPECT_THAT(refusal("a,b\n1,5,2,5\n3,5,4,5\n1,2,3,4\n"), says("line 1", "--separator"));
  EXPECT_THAT(refusal("a,b\n1,5,2\n1,7,4\n1,2,3\n"), says("line 1", "--separator"));
  EXPECT_THAT(refusal(std::string(Table::max_columns, ',')), says("100,000 columns"));
}

TEST(Layout, OtherEncodingsAreReadOnlyWhenNamed) {
  const std::string latin = "x,gr\xF6\xDF\n1,2\n3,5\n";
  EXPECT_THAT(refusal(latin), says("line 1", "--encoding"));
  EXPECT_THAT(refusal("x,y\r1,a\r2,\x8E\r"), says("line 3", "--encoding"));
  EXPECT_THAT(measure(latin, {.encoding = "windows-1252"}).names(), ElementsAre("x", "größ"));
  const std::string wide("\xFF\xFEx\0\n\0\x31\0\n\0\x33\0", 12);
  EXPECT_THAT(values_of(measure(wide, {.encoding = "UTF-16"})), holds({1, 3}));
  EXPECT_THAT(refusal(wide.substr(2)), says("--encoding"));
  EXPECT_THAT(refusal(latin, {.encoding = "nonsense"}), says("unknown encoding"));
}

TEST(Layout, NamesAreMadeDistinct) {
  EXPECT_THAT(Table::parse("x,x,,x_2\n1,2,3,4\n", "t").names(),
              ElementsAre("x", "x_3", "column3", "x_2"));
}

}  // namespace
}  // namespace posterity
