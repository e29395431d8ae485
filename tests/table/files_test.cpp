// The formats as a C++ program uses them. tests/command holds them against other libraries.
#include <fmt/format.h>

#include <array>
#include <numeric>

#include "base/files.h"
#include "io/arrow/interface.h"
#include "io/parquet/packed.h"
#include "posterity/table.h"
#include "support.h"

namespace posterity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(TableFiles, EachFormatGivesBackTheCellsAndTheResults) {
  const TempFolder folder;
  const Table table = Table::parse("x,code\n0.1,0417\n-1e-300,417\n,é\n", "typed");
  const std::array added{AddedColumn{"x", [](Index row) { return 2.0 * row; }}};
  for (const char* name : {"t.tsv", "t.csv.gz", "t.xlsx"}) {
    SCOPED_TRACE(name);
    write_table(table, added, folder.path / name);
    const std::vector<Column> columns = Table::read(folder.path / name).columns();
    ASSERT_EQ(columns.size(), 3);
    EXPECT_THAT(columns[0].values, ElementsAre(0.1, -1e-300, testing::IsNan()));
    EXPECT_THAT(columns[1].levels, ElementsAre("0417", "417", "é"));
    EXPECT_EQ(columns[2].name, "x_2");
    EXPECT_THAT(columns[2].values, ElementsAre(0, 2, 4));
  }
}

TEST(TableFiles, AnUnknownFormatAndAnotherKindOfFileAreRefused) {
  const TempFolder folder;
  const Table table = Table::parse("x\n1\n", "typed");
  EXPECT_THAT([&] { write_table(table, {}, folder.path / "t.ods"); },
              ThrowsMessage<InputError>(HasSubstr("that format")));
  write_file(folder.path / "t.csv", "<!DOCTYPE html>");
  EXPECT_THAT([&] { write_table(table, {}, folder.path / "t.csv"); },
              ThrowsMessage<InputError>(HasSubstr("holds a page")));
}

TEST(TableFiles, TheZoneOfTimesIsNoLevelOfACategory) {
  const Measurements found = choose_columns(
      Table::from_columns({{"x", ColumnType::number, {1.5, 7, 2, 4}},
                           {"at", ColumnType::time, {1.7e9, NAN, 1.8e9, 1.9e9}, {"Europe/Berlin"}}},
                          "frame"));
  EXPECT_THAT(found.names(), ElementsAre("x"));
  EXPECT_THAT(found.categories, testing::IsEmpty());
}

TEST(TableFiles, PackedColumnsThatAreCutOrMalformedAreRefused) {
  std::vector<double> many(300'000);
  std::iota(many.begin(), many.end(), 0);
  const std::string packed = pack_columns(std::vector<Column>{{"x", ColumnType::number, many}});
  const auto unpack = [](std::string_view bytes) { return unpack_columns(bytes); };
  EXPECT_EQ(unpack(packed).at(0).column.values, many);
  for (const std::size_t size : {std::size_t{0}, packed.find('\n'), packed.size() - 1})
    EXPECT_THROW(unpack(packed.substr(0, size)), InputError) << size;
  const auto with = [](std::string_view rows, std::string_view type) {
    return fmt::format(
        R"({{"rows":{},"columns":[{{"name":"x","levels":[],"type":{}}}]}}{}12345678)", rows, type,
        '\n');
  };
  EXPECT_NO_THROW(unpack(with("1", R"("date")")));
  for (const char* rows : {"-1", "0.5", "2", "2305843009213693953", "null"})
    EXPECT_THROW(unpack(with(rows, R"("date")")), InputError) << rows;
  for (const char* type : {R"("list")", "1", ""})
    EXPECT_THROW(unpack(with("1", type)), InputError) << type;
}

TEST(TableFiles, AnArrowStreamIsReadAndEachBatchReleased) {
  static constexpr std::array<std::int16_t, 4> values{9, -1, 7, 3};
  static constexpr std::uint8_t valid = 0b1011;
  static std::array<const void*, 2> buffers{&valid, values.data()};
  int batches = 0;
  ArrowArrayStream stream{
      .get_schema =
          [](ArrowArrayStream*, ArrowSchema* schema) {
            *schema = {.format = "s", .name = "n", .release = [](ArrowSchema*) {}};
            return 0;
          },
      .get_next =
          [](ArrowArrayStream* self, ArrowArray* batch) {
            *batch = {.length = 3,
                      .null_count = 1,
                      .offset = 1,
                      .n_buffers = 2,
                      .buffers = buffers.data(),
                      .private_data = self->private_data};
            if (*static_cast<int*>(self->private_data) < 2) {
              batch->release = [](ArrowArray* done) { ++*static_cast<int*>(done->private_data); };
            }
            return 0;
          },
      .release = [](ArrowArrayStream*) {},
      .private_data = &batches};
  const Table table = Table::from_arrow(stream, "stream");
  EXPECT_THAT(table.names(), ElementsAre("n"));
  EXPECT_THAT(table.columns()[0].values,
              ElementsAre(-1, testing::IsNan(), 3, -1, testing::IsNan(), 3));
}

}  // namespace
}  // namespace posterity
