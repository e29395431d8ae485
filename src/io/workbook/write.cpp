#include "io/workbook/write.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/text.h"
#include "io/column_builder.h"
#include "io/workbook/workbook.h"
#include "io/workbook/xml.h"

namespace posterity {
namespace {

constexpr Index max_cell_characters = 32'767;
constexpr std::string_view schemas = "http://schemas.openxmlformats.org/";

/// A whole part, whose root is in the namespace of that name.
std::string xml_part(std::string_view root, std::string_view space, std::string content) {
  content.insert(
      0, fmt::format(R"(<?xml version="1.0" encoding="UTF-8" standalone="yes"?><{} xmlns="{}{}">)",
                     root, schemas, space));
  return std::move(content += fmt::format("</{}>", root));
}

std::string sheet_part(std::string_view root, std::string content) {
  return xml_part(root, "spreadsheetml/2006/main", std::move(content));
}

/// Each target is a type and a path. Its identifier is its type.
std::string relations_part(std::initializer_list<std::pair<const char*, const char*>> targets) {
  std::string list;
  for (const auto& [type, path] : targets) {
    list += fmt::format(
        R"(<Relationship Id="{0}" Type="{1}officeDocument/2006/relationships/{0}" Target="{2}"/>)",
        type, schemas, path);
  }
  return xml_part("Relationships", "package/2006/relationships", list);
}

std::string content_types_part() {
  std::string list =
      R"(<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>)"
      R"(<Default Extension="xml" ContentType="application/xml"/>)";
  for (const auto& [path, type] : {std::pair("workbook", "sheet.main"),
                                   {"worksheets/sheet1", "worksheet"},
                                   {"styles", "styles"},
                                   {"sharedStrings", "sharedStrings"}}) {
    list += fmt::format(R"(<Override PartName="/xl/{}.xml" ContentType=)"
                        R"("application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"/>)",
                        path, type);
  }
  return xml_part("Types", "package/2006/content-types", list);
}

/// The least that Excel accepts, with style 1 for dates and 2 for dates with times.
constexpr const char* styles =
    R"(<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy\-mm\-dd"/>)"
    R"(<numFmt numFmtId="165" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/></numFmts>)"
    R"(<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>)"
    R"(<fills count="2"><fill><patternFill patternType="none"/></fill>)"
    R"(<fill><patternFill patternType="gray125"/></fill></fills>)"
    R"(<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>)"
    R"(<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>)"
    R"(<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>)"
    R"(<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>)"
    R"(<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>)"
    R"(</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>)";

/// "A" for 0, and "AA" for 26.
std::string column_letters(Index column) {
  return (column < 26 ? "" : column_letters(column / 26 - 1)) +
         static_cast<char>('A' + column % 26);
}

class SheetWriter {
 public:
  explicit SheetWriter(std::span<const Column> columns) : columns_(columns) {
    cells_ = "<cols>";
    for (const Column& column : columns) {
      const bool has_clock =
          column.type == ColumnType::time && std::ranges::any_of(column.values, [](double time) {
            return std::abs(std::fmod(time, 86'400)) > 0;
          });
      const Index j = std::ssize(plans_);
      plans_.push_back({column_letters(j), string_count_, has_clock ? 2 : 1, is_boolean(column)});
      for (const std::string& level : column.levels) add_string(level, column);
      // A date that is too wide for its column shows as ####.
      const Index width =
          std::clamp<Index>(count_characters(column.name) + 2, has_clock ? 20 : 12, 40);
      cells_ +=
          fmt::format(R"(<col min="{0}" max="{0}" width="{1}" customWidth="1"/>)", j + 1, width);
    }
    cells_ += R"(</cols><sheetData><row r="1">)";
    for (std::size_t j = 0; j < columns.size(); ++j) add_text(j, 1, columns[j].name);
    for (std::size_t i = 0; i < columns.front().values.size(); ++i) {
      if (i % 1024 == 0) Context::poll();
      cells_ += fmt::format(R"(</row><row r="{}">)", i + 2);
      for (std::size_t j = 0; j < columns.size(); ++j) add_value(j, i + 2, columns[j].values[i]);
    }
    cells_ += "</row></sheetData>";
  }

  std::string take_cells() { return std::move(cells_); }
  std::string take_strings() { return std::move(strings_); }

 private:
  struct Plan {
    std::string letters;
    Index first_string;
    int date_style;
    bool is_boolean;
  };

  Index add_string(std::string_view text, const Column& column) {
    if (count_characters(text) > max_cell_characters) {
      throw InputError(Diagnostic("too_large",
                                  fmt::format("a workbook's cell takes at most {}.",
                                              counted(max_cell_characters, "character")),
                                  {.column = column.name})
                           .advise("Write .csv or .parquet instead."));
    }
    strings_ +=
        fmt::format(R"(<si><t xml:space="preserve">{}</t></si>)", escaped_for_workbook(text));
    return string_count_++;
  }

  void add_cell(std::size_t j, std::size_t row, std::string_view attribute, double value) {
    fmt::format_to(std::back_inserter(cells_), FMT_COMPILE(R"(<c r="{}{}"{}><v>{}</v></c>)"),
                   plans_[j].letters, row, attribute, value);
  }

  void add_text(std::size_t j, std::size_t row, std::string_view text) {
    add_cell(j, row, R"( t="s")", static_cast<double>(add_string(text, columns_[j])));
  }

  void add_value(std::size_t j, std::size_t row, double value) {
    if (std::isnan(value)) return;
    const Plan& plan = plans_[j];
    const ColumnType type = columns_[j].type;
    if (plan.is_boolean) {
      add_cell(j, row, R"( t="b")", value);
    } else if (type == ColumnType::category || type == ColumnType::text) {
      add_cell(j, row, R"( t="s")", static_cast<double>(plan.first_string) + value);
    } else if (type == ColumnType::number && std::isfinite(value)) {
      add_cell(j, row, "", value);
    } else if (const double serial = serial_of_time(value);
               type == ColumnType::time && serial >= first_sure_serial && serial < end_of_serials) {
      add_cell(j, row, plan.date_style == 1 ? R"( s="1")" : R"( s="2")", serial);
    } else {
      add_text(j, row, spelled_cell(columns_[j], value));
    }
  }

  std::span<const Column> columns_;
  std::vector<Plan> plans_;
  std::string cells_;
  std::string strings_;
  Index string_count_ = 0;
};

}  // namespace

void check_sheet_size(Index rows, Index columns) {
  if (rows < max_sheet_rows && columns <= max_sheet_columns) return;
  throw InputError(
      Diagnostic("too_large",
                 fmt::format("a workbook's sheet takes at most {} rows and {} columns, and the "
                             "table has {} and {}.",
                             with_commas(max_sheet_rows - 1), with_commas(max_sheet_columns),
                             with_commas(rows), with_commas(columns)))
          .advise("Write .csv, .csv.gz or .parquet instead."));
}

std::string workbook_of(std::span<const Column> columns) {
  check_sheet_size(std::ssize(columns.front().values), std::ssize(columns));
  SheetWriter sheet(columns);
  std::vector<std::pair<std::string, std::string>> parts{
      {"[Content_Types].xml", content_types_part()},
      {"_rels/.rels", relations_part({{"officeDocument", "xl/workbook.xml"}})},
      {"xl/workbook.xml",
       sheet_part("workbook",
                  fmt::format(R"(<sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet")"
                              R"( xmlns:r="{}officeDocument/2006/relationships"/></sheets>)",
                              schemas))},
      {"xl/_rels/workbook.xml.rels", relations_part({{"worksheet", "worksheets/sheet1.xml"},
                                                     {"styles", "styles.xml"},
                                                     {"sharedStrings", "sharedStrings.xml"}})},
      {"xl/styles.xml", sheet_part("styleSheet", styles)}};
  parts.emplace_back("xl/sharedStrings.xml", sheet_part("sst", sheet.take_strings()));
  parts.emplace_back("xl/worksheets/sheet1.xml", sheet_part("worksheet", sheet.take_cells()));
  return zip_of(parts, true);
}

}  // namespace posterity
