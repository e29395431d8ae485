// Delimited text in small parts, which must give what it gives whole, or give way to that. The
// first byte is the size of a part. The byte 0x02 parts the known rows from the file.
#include "io/files/parts.h"

#include <algorithm>
#include <bit>

#include "fuzz/targets/table.h"
#include "fuzz/targets/targets.h"
#include "table/body.h"
#include "transform/parts/survey.h"

namespace posterity::fuzz {
namespace {

/// The rows as they are written back, and their inputs bit by bit.
struct Reading {
  std::string text;
  std::vector<std::uint64_t> values;

  void add_values(const Table& table, std::span<const Variable> inputs) {
    const Matrix found = match_cluster_inputs(table, inputs).values;
    for (const double value : std::span(found.data(), found.rows() * found.cols()))
      values.push_back(std::bit_cast<std::uint64_t>(std::isnan(value) ? NAN : value + 0.0));
  }
};

void run(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::size_t part_bytes = 4 + static_cast<unsigned char>(bytes[0]);
  bytes.remove_prefix(1);
  ReadOptions options = take_options(bytes);
  options.encoding = options.encoding == "windows-1252" ? options.encoding : "UTF-8";
  const std::size_t parting = bytes.find('\x02');
  std::vector<Variable> inputs;
  accepts([&] {
    const Table known = Table::parse(std::string(bytes.substr(0, parting)), "known", options);
    inputs = choose_cluster_inputs(known, {}).columns;
  });
  const std::string path = as_file(bytes.substr(parting + 1));

  Reading whole;
  bool has_summaries = false;
  std::string refusal;
  try {
    const Table table = Table::read(path, options);
    const Diagnostics& warnings = TableBody::of(table).warnings;
    has_summaries = std::ranges::count(warnings, "skipped_summaries", &Diagnostic::code) > 0;
    write_csv(table, {}, '.', [&](std::string_view text) { whole.text += text; });
    if (!inputs.empty()) whole.add_values(table, inputs);
  } catch (const InputError& error) {
    refusal = error.what();
    has_summaries = has_summaries || error.diagnostic().code == "ambiguous_total";
  }

  Reading pieced;
  const TableParts file(path, options, part_bytes);
  const auto produce = [&](const PartSink& sink) {
    file.for_each([&](const Table& part) {
      sink(part, {}, '.');
      if (!inputs.empty()) pieced.add_values(part, inputs);
    });
  };
  try {
    if (!inputs.empty()) std::ignore = survey_parts(file, inputs);
    send_parts(file, produce, false, "out.csv",
               [&](std::string_view text) { pieced.text += text; });
  } catch (const NeedsWholeTable&) {
    return;
  } catch (const InputError& error) {
    require(!refusal.empty() || has_summaries,
            ("only the parts are refused: " + std::string(error.what())).c_str());
    throw;
  }
  // The one stated difference: a row that sums up rows in other parts may stay a row.
  if (has_summaries) return;
  require(refusal.empty(), ("only the whole is refused: " + refusal).c_str());
  require(pieced.text == whole.text, "the parts have the rows of the whole");
  require(pieced.values == whole.values, "the parts have the values of the whole");
}

}  // namespace

const Target parts{run};

}  // namespace posterity::fuzz
