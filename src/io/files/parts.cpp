#include "io/files/parts.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <utility>

#include "base/context.h"
#include "base/lower_case.h"
#include "base/text.h"
#include "io/csv/decode.h"
#include "io/csv/footer.h"
#include "io/csv/layout.h"
#include "io/csv/read.h"
#include "io/csv/rows.h"
#include "io/csv/summaries.h"
#include "io/files/formats.h"
#include "io/zip/gzip.h"
#include "io/zip/unpacked_size.h"
#include "table/limits.h"

namespace posterity {
namespace {

/// Smaller files are read whole, in some 100 MB at most. Packed ones count four times.
constexpr std::uintmax_t least_parted_bytes = 16 * mebibyte;

/// The layout is found from the first few hundred records. However short a part is, or long a line,
/// the first cut waits for this many lines, or else this many bytes.
constexpr Index layout_lines = 1000;
constexpr std::size_t most_layout_bytes = 32 * mebibyte;

/// Cuts the bytes of delimited text, as they come, into tables that share the first one's layout.
class TextCutter {
 public:
  TextCutter(std::string source, const ReadOptions& options, std::size_t part_bytes,
             PartVisitor visit)
      : model_(std::move(source), options), part_bytes_(part_bytes), visit_(std::move(visit)) {}

  void take(std::string_view bytes) {
    Context::poll();
    raw_ += bytes;
    if (raw_.size() < part_bytes_ / 4) return;
    const std::size_t end = raw_.rfind('\n') + 1;
    if (end == 0 && raw_.size() > max_row_bytes) throw NeedsWholeTable("it has very long lines");
    decode(end);
    if (model_.columns() > 0 || lines_held_ >= layout_lines || text_.size() >= most_layout_bytes)
      cut_parts();
  }

  void finish() {
    decode(raw_.size());
    cut_parts();
    emit(text_.size(), false);
  }

 private:
  void decode(std::size_t size) {
    if (size == 0) return;
    // Blanks stand for the file's first two bytes, of which the decoder asks more than of others.
    const std::size_t lead = std::min<std::size_t>(decoded_, 2);
    decoded_ += size;
    std::string bytes = std::string(lead, ' ').append(raw_, 0, size);
    raw_.erase(0, size);
    try {
      Decoder decoder(model_.source, model_.options.encoding);
      decoder.watch(bytes);
      bytes = decoder.decode(std::move(bytes));
    } catch (const InputError& error) {
      Diagnostic fault = error.diagnostic();
      if (fault.place.line)
        *fault.place.line += model_.lines_before + std::ranges::count(text_, '\n');
      throw InputError(std::move(fault));
    }
    if (model_.columns() == 0) lines_held_ += std::ranges::count(bytes, '\n');
    text_.append(bytes, lead);
  }

  /// What is held back lets the last part see the whole footer, and the rows above it.
  void cut_parts() {
    while (text_.size() > part_bytes_ + part_bytes_ / 4 && cut()) {
    }
  }

  void find_first_layout() {
    if (model_.columns() > 0) return;
    model_.text = text_;
    drop_last_lines(model_.text, model_.options.skip_footer.value_or(0));
    Layout layout = find_layout(model_);
    model_.text = std::string();
    if (layout.columns == 0 || layout.first_row >= text_.size())
      throw NeedsWholeTable("its rows start far down");
    model_.separator = layout.separator;
    model_.writes_na = layout.writes_na;
    model_.writes_points = layout.writes_points;
    model_.header = std::move(layout.header);
    model_.warnings = std::move(layout.warnings);
    model_.name_columns(layout.columns);
    first_row_ = layout.first_row;
  }

  /// Emits about a part's worth of records, unless an open quote or a footer needs more text first.
  bool cut() {
    find_first_layout();
    const std::string_view text = text_;
    const std::size_t wanted = std::max(part_bytes_, first_row_);
    std::size_t end = text.find('\n', wanted) + 1;
    if (text.substr(first_row_, end - first_row_).find('"') != text.npos) {
      for (end = first_row_; end <= wanted;) {
        FieldReader reader(text.substr(end), model_.separator);
        while (!reader.done()) reader.next();
        if (reader.malformed()) {
          if (text.size() - end <= max_row_bytes) return false;
          emit(text.size(), true);  // Indexing the rows names the fault.
          return true;
        }
        end = reader.position() - text.data();
      }
    }
    if (!bounds_footer(text.substr(end))) {
      if (std::ranges::count(text.substr(end), '\n') < layout_lines) return false;
      throw NeedsWholeTable("it has a long footer, or a long stretch without rows");
    }
    emit(end, true);
    return true;
  }

  /// Whether `rest` has a row below its first line, so that no footer can reach above it.
  [[nodiscard]] bool bounds_footer(std::string_view rest) const {
    TextTable probe = model_;
    probe.text = rest;
    drop_footer(probe, 0);
    const std::size_t last =
        probe.text.find_last_not_of(std::string(" \t\r\n\"") + probe.separator);
    return last != rest.npos && last > probe.text.find('\n');
  }

  static void drop_footer(TextTable& part, std::size_t first_row) {
    const std::optional<Index> footer = part.options.skip_footer;
    part.lines_dropped = footer.value_or(0);
    footer ? drop_last_lines(part.text, *footer) : drop_notes(part, first_row);
  }

  void emit(std::size_t size, bool has_more) {
    find_first_layout();
    const auto part = std::make_shared<TextTable>(model_);
    part->text = text_.substr(0, size);
    part->has_more = has_more;
    text_.erase(0, size);
    const Index lines = std::ranges::count(part->text, '\n');
    model_.lines_before += lines;
    model_.warnings.clear();
    const std::size_t first_row = std::exchange(first_row_, 0);
    if (!has_more) drop_footer(*part, first_row);
    index_rows(*part, first_row, lines);
    if (!model_.options.skip_footer) require_no_summaries(*part);
    if (part->rows() == 0) {
      // Only the first part has the byte order mark, and the warnings about the layout.
      if (has_rows_) return;
      throw NeedsWholeTable(has_more ? "its rows start far down" : "it has no rows");
    }
    has_rows_ = true;
    visit_(TableBody::wrap(part));
  }

  static void require_no_summaries(TextTable& part) {
    const std::size_t said = part.warnings.size();
    try {
      drop_summaries(part);
      if (part.warnings.size() == said) return;
    } catch (const InputError& error) {
      if (error.diagnostic().code != "ambiguous_total") throw;
    }
    throw NeedsWholeTable("it may have totals among its rows");
  }

  TextTable model_;  ///< What the next part starts as.
  std::size_t part_bytes_;
  PartVisitor visit_;
  std::string raw_;
  std::string text_;      ///< Whole lines of UTF-8.
  Index lines_held_ = 0;  ///< Until the layout is found.
  std::size_t decoded_ = 0;
  std::size_t first_row_ = 0;
  bool has_rows_ = false;
};

void read_pieces(const std::filesystem::path& path, std::size_t piece_bytes, const ByteSink& sink) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(piece_bytes, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    sink(std::string_view(piece).substr(0, file.gcount()));
  if (!file.eof()) throw InputError(path.string() + ": cannot read it.");
}

bool has_ascii_lines(std::string_view name) {
  const std::string encoding = in_lower_case(name);
  return std::ranges::any_of(std::array{"utf-8", "windows-125", "cp125", "iso-8859", "latin"},
                             [&](const char* start) { return encoding.starts_with(start); });
}

}  // namespace

bool TableParts::suit(const std::filesystem::path& path, const ReadOptions& options) {
  using enum TableFormat::Kind;
  std::error_code unknown_file;
  if (path == "-" || !std::filesystem::is_regular_file(path, unknown_file) || !std::ifstream(path))
    return false;
  const TableFormat format = format_of(path);
  const bool is_packed = format.is_gzipped || format.kind == parquet;
  return std::filesystem::file_size(path) * (is_packed ? 4 : 1) > least_parted_bytes &&
         (format.kind == parquet || (format.kind == text && has_ascii_lines(options.encoding)));
}

TableParts::TableParts(std::filesystem::path path, ReadOptions options, std::size_t part_bytes)
    : path_(std::move(path)), options_(std::move(options)), part_bytes_(part_bytes) {
  check_read_options(options_);
  if (format_of(path_).kind == TableFormat::Kind::parquet)
    batches_ = std::make_shared<const ParquetBatches>(path_);
}

void TableParts::for_each(const PartVisitor& visit) const {
  const Context context(options_.threads);
  const std::string source = input_name(path_);
  if (batches_) {
    Index before = 0;
    batches_->for_each([&](std::vector<Column> columns) {
      const auto part = std::make_shared<StatedTable>(std::move(columns), source, options_);
      if (part->rows() == 0) return;
      part->row_numbers.resize(part->rows());
      std::iota(part->row_numbers.begin(), part->row_numbers.end(), before);
      before += part->rows();
      visit(TableBody::wrap(part));
    });
    if (before == 0) throw NeedsWholeTable("it has no rows");
    return;
  }
  TextCutter cutter(source, options_, part_bytes_, visit);
  const auto read = [&](const ByteSink& sink) { read_pieces(path_, part_bytes_ / 4, sink); };
  if (format_of(path_).is_gzipped) {
    const std::size_t most = most_unpacked(std::filesystem::file_size(path_), SIZE_MAX);
    std::size_t total = 0;
    gunzip_pieces(read, source, [&](std::string_view bytes) {
      total += bytes.size();
      check_file_size(source + ", unpacked,", total, most);
      cutter.take(bytes);
    });
  } else {
    read([&](std::string_view bytes) { cutter.take(bytes); });
  }
  cutter.finish();
}

}  // namespace posterity
