// A table, as `cluster`, `assign` and `predict` read it and write it back. The byte 0x02 parts the
// known rows from a table of new ones.
#include "fuzz/targets/table.h"

#include <algorithm>
#include <array>

#include "fuzz/targets/targets.h"
#include "io/zip/gzip.h"
#include "posterity/schema.h"
#include "table/limits.h"

namespace posterity::fuzz {
namespace {

void require_cells(const Matrix& values, Index most_rows, std::size_t columns) {
  require(values.rows() <= most_rows && values.cols() == static_cast<Index>(columns),
          "the values have the table's shape");
  require(std::none_of(values.data(), values.data() + values.rows() * values.cols(),
                       [](double x) { return std::isinf(x); }),
          "no value is infinite");
}

void measure(const Table& known, const Table& fresh) {
  const Measurements found = choose_columns(known);
  require_cells(found.values, known.rows(), found.columns.size());
  for (const Category& category : found.categories) {
    require(std::ranges::max(category.codes) < std::ssize(category.levels), "codes have levels");
  }
  require_cells(match_columns(fresh, found.columns).values, fresh.rows(), found.columns.size());
}

void prepare_prediction(const Table& known, const Table& fresh) {
  const PredictCard card{.name = "fuzz",
                         .regression = true,
                         .max_classes = 10,
                         .max_columns = 20,
                         .max_rows = 100,
                         .missing = true,
                         .categories = true,
                         .times = true};
  const KnownRows rows = read_known(known, known.names().back(), card);
  require_cells(rows.data.inputs, known.rows(), rows.schema.inputs.size());
  require(std::ssize(rows.data.targets) == rows.data.inputs.rows(), "each known row has a target");
  require_cells(read_new(fresh, rows.schema, card).inputs, fresh.rows(), rows.schema.inputs.size());
}

void run(std::string_view bytes) {
  std::string unpacked;
  if (bytes.starts_with("\x1F\x8B"))
    bytes = unpacked = gunzip(bytes, "known", max_table_bytes, [](std::string_view) {});
  const ReadOptions options = take_options(bytes);
  const std::size_t parting = bytes.find('\x02');
  const Table known = Table::parse(std::string(bytes.substr(0, parting)), "known", options);
  const Table fresh = parting == std::string_view::npos
                          ? known
                          : Table::parse(std::string(bytes.substr(parting + 1)), "new", options);
  use_tables(known, fresh);
}

}  // namespace

ReadOptions take_options(std::string_view& bytes) {
  ReadOptions options{.threads = 1};
  if (bytes.size() < 3 || bytes[0] != '\x01') return options;
  Random random(static_cast<unsigned char>(bytes[1]) * 256 + static_cast<unsigned char>(bytes[2]));
  bytes.remove_prefix(3);
  const auto sometimes = [&] { return random.chance(0.25); };
  constexpr std::array encodings{"UTF-16LE", "UTF-16", "windows-1252", "SHIFT_JIS"};
  if (random.chance(0.1)) options.encoding = encodings[random.below(encodings.size())];
  if (sometimes()) options.separator = ",;\t| "[random.below(5)];
  if (sometimes()) options.decimal = ".,"[random.below(2)];
  if (sometimes()) options.header = random.chance(0.5);
  if (sometimes()) options.skip = random.below(4);
  if (sometimes()) options.skip_footer = random.below(4);
  if (sometimes()) options.missing = {"0", "a"};
  if (sometimes()) options.expected_names = {"1", "2"};
  options.keep_codes = sometimes();
  return options;
}

void use_tables(const Table& known, const Table& fresh) {
  Index lines = 0;
  const std::array added{AddedColumn{"cluster", [](Index row) { return 0.5 * row; }}};
  write_csv(known, added, '.',
            [&](std::string_view text) { lines += std::ranges::count(text, '\n'); });
  require(lines >= known.rows(), "every row is written");

  accepts([&] { std::ignore = read_category(known, known.names().front()); });
  accepts([&] { prepare_prediction(known, fresh); });
  accepts([&] {
    const ClusterInputs found = choose_cluster_inputs(known, {});
    require_cells(found.values, known.rows(), found.columns.size());
    require_cells(match_cluster_inputs(fresh, found.columns).values, fresh.rows(),
                  found.columns.size());
  });
  measure(known, fresh);
}

const Target table{run};

}  // namespace posterity::fuzz
