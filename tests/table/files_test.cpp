// The formats as a C++ program uses them. tests/command holds them against other libraries.
#include <array>

#include "base/files.h"
#include "io/arrow/interface.h"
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
