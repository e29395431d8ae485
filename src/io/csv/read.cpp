#include "io/csv/read.h"

#include "base/context.h"
#include "base/text.h"
#include "io/csv/decode.h"
#include "io/csv/footer.h"
#include "io/csv/layout.h"
#include "io/csv/rows.h"
#include "io/csv/summaries.h"
#include "table/limits.h"

namespace posterity {

void check_read_options(const ReadOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    throw InputError("the decimal mark must be a point or a comma.");
  }
  if (const std::optional<char> mark = options.separator) {
    if (is_letter(*mark) || is_digit(*mark) ||
        std::string_view("\"\n\r.-+").find(*mark) != std::string_view::npos) {
      throw InputError(
          "the separator cannot be a letter, a quote, a line end or part of a number.");
    }
  }
  if (options.skip.value_or(0) < 0 || options.skip_footer.value_or(0) < 0) {
    throw InputError("the lines to skip cannot be fewer than 0.");
  }
}

std::shared_ptr<TextTable> find_grid(std::string text, Index lines, std::string source,
                                     const ReadOptions& options) {
  const Context context(options.threads);
  auto table = std::make_shared<TextTable>(std::move(source), options);
  table->text = std::move(text);
  drop_last_lines(table->text, options.skip_footer.value_or(0));

  Layout layout = find_layout(*table);
  table->separator = layout.separator;
  table->writes_na = layout.writes_na;
  table->writes_points = layout.writes_points;
  table->header = std::move(layout.header);
  table->warnings = std::move(layout.warnings);
  table->name_columns(layout.columns);

  table->lines_dropped = options.skip_footer.value_or(0);
  if (!options.skip_footer) drop_notes(*table, layout.first_row);
  index_rows(*table, layout.first_row, lines);
  if (!options.skip_footer) drop_summaries(*table);
  return table;
}

Table Table::parse(std::string bytes, std::string source, const ReadOptions& options) {
  check_read_options(options);
  check_file_size(source, bytes.size(), max_table_bytes);
  Decoder decoder(source, options.encoding);
  decoder.watch(bytes);
  std::string text = decoder.decode(std::move(bytes));
  return TableBody::wrap(find_grid(std::move(text), decoder.lines(), std::move(source), options));
}

}  // namespace posterity
