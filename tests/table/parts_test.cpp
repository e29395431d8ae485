// A file in parts against the same file read whole.
#include "io/files/parts.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "base/files.h"
#include "io/zip/gzip.h"
#include "posterity/random.h"
#include "transform/parts/survey.h"

namespace posterity {
namespace {

using testing::HasSubstr;

class Parts : public testing::Test {
 protected:
  ~Parts() override { std::filesystem::remove(file); }

  /// The rows are `line(0)` to `line(2999)`, in parts of about 400.
  TableParts file_of(const std::string& top, const std::function<std::string(int)>& line,
                     const std::string& bottom = "", const std::string& extension = ".csv") {
    std::string text = top;
    for (int i = 0; i < 3000; ++i) text += line(i);
    text += bottom;
    std::string packed;
    gzip([&](const ByteSink& sink) { sink(text); },
         [&](std::string_view bytes) { packed += bytes; });
    std::filesystem::remove(file);
    file.replace_extension(extension);
    write_file(file, extension == ".gz" ? packed : text);
    return {file, {}, 8192};
  }

  static std::string plain(int i) { return fmt::format("{}.5,n{}\n", i % 7, i); }
  static std::string pieced(const TableParts& parts, char decimal = '.') {
    std::string all;
    const auto produce = [&](const PartSink& sink) {
      parts.for_each([&](const Table& part) { sink(part, {}, decimal); });
    };
    send_parts(parts, produce, false, "out.csv", [&](std::string_view text) { all += text; });
    return all;
  }
  [[nodiscard]] std::string whole(char decimal = '.') const {
    std::string all;
    write_csv(Table::read(file), {}, decimal, [&](std::string_view text) { all += text; });
    return all;
  }
  static Survey survey(const TableParts& parts) {
    return survey_parts(parts, std::array{Variable{{.name = "x", .low = 0, .high = 7}}});
  }

  std::filesystem::path file = testing::TempDir() + "parts" + std::to_string(getpid()) + ".csv";
};

TEST_F(Parts, HoldTheRowsOfTheWholeTable) {
  const auto line = [](int i) {
    return fmt::format("{},5;{}\r\n", i,
                       i % 3 == 0   ? "\"two\nlines, \"\"é\"\"\""
                       : i % 3 == 1 ? "5\" pipe"
                                    : "");
  };
  for (const char* extension : {".csv", ".gz"}) {
    const TableParts parts =
        file_of("\xEF\xBB\xBFPipes\r\n\r\nx;note\r\n", line, "\r\nSource: made up", extension);
    int count = 0;
    parts.for_each([&](const Table&) { ++count; });
    EXPECT_GT(count, 5);
    EXPECT_EQ(pieced(parts, ','), whole(','));
    EXPECT_EQ(survey(parts).rows, 3000);
    EXPECT_EQ(survey(parts).decimal, ',');
  }
}

TEST_F(Parts, AreReadAlikeWhereverTheCutsFall) {
  const auto line = [](int i) { return i % 2 == 0 ? std::string("\0x,2\n", 5) : "a,1\n"; };
  std::string notes = "\n";
  for (int k = 0; k < 150; ++k) notes += "Note: " + std::string(60, 'n') + '\n';
  // A title longer than a part, lines that no file may start with, and a footer longer than a part.
  const TableParts parts = file_of("# " + std::string(12'000, 't') + "\nname,x\n", line, notes);
  EXPECT_EQ(Table::read(file).rows(), 3000);
  EXPECT_TRUE(pieced(parts) == whole());
}

TEST_F(Parts, GiveWayToLongStretchesWithoutRows) {
  std::string empty_rows;
  for (int k = 0; k < 20'000; ++k) empty_rows += ",\n";
  EXPECT_THROW(pieced(file_of("x,name\n", plain, "Source: made up,\n" + empty_rows)),
               NeedsWholeTable);
  EXPECT_THROW(pieced(file_of("\xEF\xBB\xBFx,name\n" + std::string(9000, '\n'), plain)),
               NeedsWholeTable);
}

TEST_F(Parts, NameAFaultAsTheWholeTableDoes) {
  const auto message_of = [](const std::function<void()>& work) {
    try {
      work();
    } catch (const InputError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  for (const char* bad : {"1.5,a,b\n", "n.b.,a\n", "1.5,\"open\n", "1.5,\xFF\n", "inf,a\n"}) {
    const TableParts parts = file_of("x,name\n", [&](int i) { return i == 2000 ? bad : plain(i); });
    const std::string expected = message_of([&] {
      static_cast<void>(match_cluster_inputs(Table::read(file), std::array{Variable{{"x"}}}));
    });
    EXPECT_THAT(expected, HasSubstr("line 2002"));
    EXPECT_EQ(message_of([&] { survey(parts); }), expected);
  }
}

TEST_F(Parts, AgreeWithTheWholeTableAfterRandomDamage) {
  constexpr std::string_view marks = "\"\"\"\n\n\r,; \xC3";
  Random random(1);
  int accepted = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const TableParts parts = file_of("x,name\n", [&](int i) {
      std::string line = i % 50 == 7 ? "1.5,\"two\nlines\"\n" : plain(i);
      if (i > 300 && random.chance(1e-3))
        line.insert(random.below(std::ssize(line)), 1, marks[random.below(std::ssize(marks))]);
      return line;
    });
    const auto written = [](const std::function<std::string()>& write) {
      try {
        return write();
      } catch (const InputError&) {
        return std::string();
      }
    };
    const std::string expected = written([&] { return whole(); });
    ASSERT_TRUE(expected == written([&] { return pieced(parts); })) << trial;
    accepted += expected.empty() ? 0 : 1;
  }
  EXPECT_GT(accepted, 20);
}

TEST_F(Parts, GiveWayWhereRowsInOtherPartsMatter) {
  const auto named = [](int i) { return fmt::format("n{},{}\n", i, i == 1500 ? 3 : 2); };
  EXPECT_NO_THROW(survey(file_of("name,x\n", named)));
  EXPECT_THROW(survey(file_of("name,x\n", named, "Total,6001\n")), NeedsWholeTable);
  EXPECT_THROW(survey(file_of("name,x\n", named, "Mean,2\n")), NeedsWholeTable);
  EXPECT_THROW(survey(file_of("name,x\n",
                              [&](int i) { return i == 1400 ? "North total,2800\n" : named(i); })),
               NeedsWholeTable);
  // Whole numbers keep the two ways of writing apart by more than a part.
  for (const char* late : {"2,5;a\n", "2 kg;a\n"}) {
    const auto line = [&](int i) {
      return i < 100 ? "2.5;a\n" : i < 2900 ? ";a long name\n" : late;
    };
    EXPECT_THROW(survey(file_of("x;name\n", line)), NeedsWholeTable) << late;
  }
}

TEST(PartWarnings, KeepOneOfEachAndCallAColumnEmptyOnlyIfItAlwaysIs) {
  PartWarnings warnings;
  const Diagnostic always("empty_column", "Column \"a\" is empty.");
  warnings.add(
      {always, {"empty_column", "Column \"b\" is empty."}, {"empty_rows", "Kept 2 rows."}});
  warnings.add({always, {"empty_rows", "Kept 3 rows."}});
  EXPECT_THAT(texts_of(warnings.merged()),
              testing::ElementsAre(always.message, "Kept 2 rows. Later rows have more such."));
}

}  // namespace
}  // namespace posterity
