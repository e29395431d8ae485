// A workbook, whose table is written as another and read again.
#include "fuzz/targets/json_mutation.h"
#include "fuzz/targets/targets.h"
#include "io/workbook/read.h"
#include "io/workbook/write.h"
#include "io/zip/zip.h"

namespace posterity::fuzz {
namespace {

void run(std::string_view bytes) {
  const Table table = TableBody::wrap(read_workbook(bytes, "book", {.threads = 1}));
  accepts([&] { std::ignore = choose_columns(table); });
  const std::string written = workbook_of(table.columns());
  const ReadOptions exactly{.header = true, .skip = 0, .skip_footer = 0, .threads = 1};
  require(accepts([&] { std::ignore = read_workbook(written, "written", exactly); }),
          "a workbook that was written can be read");
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  const ZipReader zip(bytes);
  std::map<std::string, std::string> parts;
  for (const auto& [name, record] : zip.records()) {
    if (record.size < 100'000 && !name.starts_with("xl/theme")) parts[name] = zip.read(name);
  }
  std::string& sheet = parts.at("xl/worksheets/sheet1.xml");
  mutation.scramble(mutation.random.chance(0.6) ? sheet : any_of(parts, mutation.random)->second);
  return zip_of({parts.begin(), parts.end()}, false);
}

}  // namespace

const Target workbook{run, mutate};

}  // namespace posterity::fuzz
