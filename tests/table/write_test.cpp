#include <cmath>

#include "table/reading.h"

namespace posterity {
namespace {

std::string written(const std::string& text, const std::vector<AddedColumn>& added = {},
                    char decimal = '.', const ReadOptions& options = {}) {
  std::string csv;
  write_csv(Table::parse(text, "t", options), added, decimal, [&](auto piece) { csv += piece; });
  return csv;
}

TEST(Write, KeepsEveryCellAsItWasTyped) {
  const std::string text = "a,b,c\n1.50,\"x,\n\"\"y\"\"\",NA\n-2e3,\"007\",\n";
  EXPECT_EQ(written(text), text);
  EXPECT_EQ(written("a,b\r\n 1 , padded \r\n"), "a,b\n 1 , padded \n");
  EXPECT_EQ(written("\"a\"\n\"r1\",5.5\n\"r2\",6.5\n"), ",a\n\"r1\",5.5\n\"r2\",6.5\n");
  EXPECT_EQ(written("1,5\n3,2\n"), "column1,column2\n1,5\n3,2\n");
}

TEST(Write, TextCannotBecomeAFormulaButNumbersStayNumbers) {
  EXPECT_EQ(written("x,y\n1,-inf\n2,-1A\n3, =1\n"), "x,y\n1,'-inf\n2,'-1A\n3,' =1\n");
  EXPECT_EQ(written("x,y\r\n-1,-2.5\r\n3,-1-2\r\n"), "x,y\n-1,-2.5\n3,'-1-2\n");
  EXPECT_EQ(
      written("x,=h\n1,=1+1\n2,@a\n3,-1+2\n4,\" +b\"\n5,c;=d\n6,-1.5e-3\n7,+2\n8,-5%\n9,-\n"),
      "x,'=h\n1,'=1+1\n2,'@a\n3,'-1+2\n4,\"' +b\"\n5,\"c;=d\"\n6,-1.5e-3\n7,+2\n8,-5%\n9,-\n");
}

TEST(Write, AddedColumnsFollowTheFilesDialectAndAvoidItsNames) {
  const std::vector<AddedColumn> added{
      {"cluster", [](Index i) { return i == 0 ? 12 : NAN; }},
      {"p", [](Index i) { return i == 0 ? 0.0123456 : 0.9999999; }, true}};
  EXPECT_EQ(written("x;cluster\n-1,5;a\n2;b\n", added, ','),
            "x;cluster;cluster_2;p\n-1,5;a;12;0,012346\n2;b;;1\n");
  EXPECT_EQ(written("x,y\n\"1,5\",a\n2,b\n", added, ','),
            "x,y,cluster,p\n\"1,5\",a,12,\"0,012346\"\n2,b,,\"1\"\n");
}

TEST(Write, AProbabilityIsSpelledAlikeWhateverItsNeighbours) {
  const auto column = [](const std::vector<double>& values) {
    return written("x\na\nb\nc\n",
                   std::vector<AddedColumn>{{"p", [&](Index i) { return values[i]; }, true}}, '.');
  };
  EXPECT_EQ(column({3e-7, 1 - 3e-7, 0}), "x,p\na,0\nb,1\nc,0\n");
  EXPECT_EQ(column({3e-7, 1 - 3e-7, 6e-7}), "x,p\na,0\nb,1\nc,0.000001\n");
  EXPECT_EQ(column({3e-7, 1 - 6e-7, 1}), "x,p\na,0\nb,0.999999\nc,1\n");
  EXPECT_EQ(column({0, NAN, 1}), "x,p\na,0\nb,\nc,1\n");
}

TEST(Write, OnlyASingleDigitIsWrittenAsOne) {
  for (const auto& [value, text] : std::vector<std::pair<double, std::string>>{
           {9, "9"}, {10, "10"}, {-1, "-1"}, {1e-9, "1e-09"}, {0.5, "0.5"}, {HUGE_VAL, "inf"}}) {
    const std::vector<AddedColumn> added{{"n", [&value](Index i) { return i == 0 ? 3 : value; }}};
    EXPECT_EQ(written("x\na\nb\n", added), "x,n\na,3\nb," + text + '\n');
  }
}

TEST(Write, LinesOfNumbersAreCopiedWithoutWhatLiesBetweenThem) {
  for (const std::string end : {"\n", "\r\n", "\n\n", "\r\n\r\n"}) {
    std::string text = "x,y\n";
    std::string expected = text;
    for (std::size_t digits = 1; digits < 40; ++digits) {
      const std::string line = "-1." + std::string(digits, '5') + ",2";
      text.append(line).append(end).append("3,-1-").append(std::to_string(digits)).append(end);
      expected += line + "\n3,'-1-" + std::to_string(digits) + '\n';
    }
    EXPECT_EQ(written(text), expected);
  }
}

TEST(Write, ThreadsKeepTheRowOrder) {
  std::string text = "x\n";
  std::string expected = "x,row\n";
  for (int i = 0; i < 700'000; ++i) {
    text += std::to_string(i) + '\n';
    expected += std::to_string(i) + ',' + std::to_string(i % 997) + '\n';
  }
  const std::vector<AddedColumn> added{{"row", [](Index i) { return i % 997; }}};
  EXPECT_TRUE(written(text, added, '.', {.threads = 3}) == expected);
}

}  // namespace
}  // namespace posterity
