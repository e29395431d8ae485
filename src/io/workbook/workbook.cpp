#include "io/workbook/workbook.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "io/workbook/xml.h"
#include "io/zip/unpacked_size.h"
#include "posterity/errors.h"

namespace posterity {

struct CellAddress {
  std::int32_t column;  ///< From 0.
  Index row;            ///< From 1.
};

/// Gathers a string's runs of text, without the hints on how to pronounce it.
class RichText {
 public:
  void open(std::string_view name) { is_hint_ = is_hint_ || name == "rPh"; }
  void close(std::string_view name, std::string_view text) {
    if (name == "t" && !is_hint_) text_ += text;
    is_hint_ = is_hint_ && name != "rPh";
  }
  [[nodiscard]] std::string take() { return unescaped(std::exchange(text_, {})); }

 private:
  std::string text_;
  bool is_hint_ = false;
};

namespace {

/// Of all the parts together, unpacked.
constexpr std::uint64_t max_workbook_bytes = 4 * gibibyte;

template <class Number>
std::optional<Number> stored_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" +"), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(' ') + 1));
  Number value = 0;
  const auto [end, error] = parse_number(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Of a name such as "AB12".
CellAddress address_of(std::string_view name) {
  std::int32_t column = 0;
  std::size_t letters = 0;
  for (; letters < std::min<std::size_t>(name.size(), 3) && !is_digit(name[letters]); ++letters) {
    column = 26 * column + (to_lower(name[letters]) - 'a' + 1);
  }
  const Index row = stored_number<Index>(name.substr(letters)).value_or(0);
  if (column < 1 || column > max_sheet_columns || row < 1 || row > max_sheet_rows) {
    throw InputError(fmt::format("no sheet has a cell {}", in_quotes(name)));
  }
  return {column - 1, row};
}

struct Relation {
  std::string type;  ///< The last word of it, which the strict and the transitional form share.
  std::string part;
};

/// The parts that `part` refers to, by their identifiers. The whole package is the part "".
std::map<std::string, Relation> relations_of(const ZipReader& zip,
                                             const std::filesystem::path& part) {
  std::map<std::string, Relation> relations;
  const std::filesystem::path folder = part.parent_path();
  read_xml(zip, folder / "_rels" / (part.filename() += ".rels"), {[&](const XmlTag& tag) {
             if (tag.name != "Relationship") return;
             const std::string_view type = tag["Type"];
             relations[std::string(tag["Id"])] = {
                 std::string(type.substr(type.rfind('/') + 1)),
                 (folder / tag["Target"]).lexically_normal().relative_path()};
           }});
  return relations;
}

}  // namespace

class Workbook::SheetReader {
 public:
  struct Enough {};

  SheetReader(Workbook& book, Sheet& sheet, Index most_rows)
      : book_(book), sheet_(sheet), most_rows_(most_rows) {}

  void open(const XmlTag& tag) {
    inline_text_.open(tag.name);
    if (tag.name == "c") {
      open_cell(tag);
    } else if (tag.name == "f") {
      has_formula_ = true;
    } else if (tag.name == "row") {
      if (std::ssize(sheet_.rows) > most_rows_) throw Enough();
      at_ = {-1, tag["r"].empty() ? at_.row + 1 : stored_number<Index>(tag["r"]).value_or(0)};
      if (at_.row < 1 || at_.row > max_sheet_rows) throw InputError("a row lies outside the sheet");
    } else if (const std::string_view range = tag.name == "mergeCell" ? tag["ref"] : "";
               range.find(':') != range.npos) {
      const CellAddress first = address_of(range.substr(0, range.find(':')));
      const CellAddress last = address_of(range.substr(range.find(':') + 1));
      if (last.row > first.row) sheet_.merged.push_back({first.column, first.row, last.row});
    }
  }

  void close(std::string_view name, std::string_view text) {
    inline_text_.close(name, text);
    if (name == "v") value_ = text;
    if (name == "c") close_cell();
  }

 private:
  using Kind = SheetCell::Kind;

  void open_cell(const XmlTag& tag) {
    const std::string_view name = tag["r"];
    at_ = name.empty() ? CellAddress{at_.column + 1, at_.row} : address_of(name);
    if (at_.column >= max_sheet_columns || at_.row < 1) refuse("lies outside the sheet");
    type_ = tag["t"];
    const auto style = stored_number<std::size_t>(tag["s"]).value_or(0);
    meaning_ = style < book_.styles_.size() ? book_.styles_[style] : NumberMeaning::plain;
    value_.clear();
    has_formula_ = false;
  }

  void close_cell() {
    if (type_ == "inlineStr" || type_ == "str" || type_ == "d") {
      std::string text = inline_text_.take() + unescaped(value_);
      if (text.empty()) return;
      book_.strings_.push_back(std::move(text));
      return add(Kind::text, static_cast<double>(book_.strings_.size() - 1));
    }
    if (value_.empty()) return has_formula_ ? add(Kind::unstored, 0) : void();
    if (type_ == "e") return add(Kind::error, 0);
    if (type_ == "b") return add(Kind::boolean, value_ == "1" || value_ == "true" ? 1 : 0);
    if (type_ == "s") {
      const std::size_t place = stored_number<std::size_t>(value_).value_or(SIZE_MAX);
      if (place >= book_.shared_strings_) refuse("refers to a text that the file lacks");
      return book_.strings_[place].empty() ? void() : add(Kind::text, static_cast<double>(place));
    }
    const std::optional<double> number = stored_number<double>(value_);
    if (!number) refuse("should be a number, and is " + in_quotes(value_));
    add_number(*number);
  }

  void add_number(double value) {
    if (meaning_ == NumberMeaning::plain || !(std::abs(value) < end_of_serials)) {
      add(Kind::number, value);
    } else if (meaning_ == NumberMeaning::date) {
      add(Kind::time, time_of_serial(value, book_.counts_from_1904_));
    } else {
      add(meaning_ == NumberMeaning::clock ? Kind::clock : Kind::number, seconds_of_days(value));
    }
  }

  void add(Kind kind, double value) {
    std::vector<SheetRow>& rows = sheet_.rows;
    if (rows.empty() || rows.back().number < at_.row) {
      const std::size_t usual = rows.empty() ? 0 : rows.back().cells.size();
      rows.emplace_back().number = at_.row;
      rows.back().cells.reserve(usual);
    }
    std::vector<SheetCell>& cells = rows.back().cells;
    if (rows.back().number != at_.row || (!cells.empty() && cells.back().column >= at_.column)) {
      refuse("is out of order");
    }
    cells.push_back({at_.column, kind, value});
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    throw InputError(
        fmt::format("the cell in row {}, column {} {}", at_.row, at_.column + 1, fault));
  }

  Workbook& book_;
  Sheet& sheet_;
  Index most_rows_;
  CellAddress at_{-1, 0};
  std::string type_;
  NumberMeaning meaning_ = NumberMeaning::plain;
  std::string value_;
  RichText inline_text_;
  bool has_formula_ = false;
};

Workbook::Workbook(std::string_view file) : zip_(file) {
  const std::uint64_t most = most_unpacked(file.size(), max_workbook_bytes);
  std::uint64_t room = most;
  for (const auto& [name, record] : zip_.records()) {
    if (record.size > room) {
      throw InputError(
          fmt::format("it unpacks to more than {} MiB, which is the most for a file of its size",
                      most / mebibyte));
    }
    room -= record.size;
  }
  const auto part_of = [](const std::map<std::string, Relation>& relations, std::string_view type) {
    const auto found =
        std::ranges::find_if(relations, [&](auto& each) { return each.second.type == type; });
    return found == relations.end() ? std::string() : found->second.part;
  };
  const std::string main = part_of(relations_of(zip_, ""), "officeDocument");
  std::map<std::string, Relation> relations = relations_of(zip_, main);
  std::set<std::string> taken;  // So that no part is read under a thousand names.
  read_xml(zip_, main, {[&](const XmlTag& tag) {
             if (tag.name == "workbookPr" && is_one_of(tag["date1904"], "1 true"))
               counts_from_1904_ = true;
             if (tag.name != "sheet") return;
             const Relation& sheet = relations[std::string(tag["id"])];
             if (sheet.type != "worksheet" || !taken.insert(sheet.part).second) return;
             sheets_.push_back({unescaped(tag["name"]), sheet.part,
                                is_one_of(tag["state"], "hidden veryHidden")});
           }});
  if (const std::string part = part_of(relations, "sharedStrings"); !part.empty())
    read_strings(part);
  if (const std::string part = part_of(relations, "styles"); !part.empty()) read_styles(part);
}

void Workbook::read_strings(const std::string& part) {
  RichText string;
  read_xml(zip_, part,
           {[&](const XmlTag& tag) { string.open(tag.name); },
            [&](std::string_view name, std::string_view text) {
              string.close(name, text);
              if (name == "si") strings_.push_back(string.take());
            }});
  shared_strings_ = strings_.size();
}

void Workbook::read_styles(const std::string& part) {
  std::map<int, NumberMeaning> own_formats;
  std::string section;  // Other sections have elements of the same names.
  read_xml(
      zip_, part, {[&](const XmlTag& tag) {
        if (is_one_of(tag.name, "numFmts cellStyleXfs cellXfs cellStyles dxfs")) section = tag.name;
        const int id = stored_number<int>(tag["numFmtId"]).value_or(0);
        if (tag.name == "numFmt" && section == "numFmts") {
          own_formats[id] = meaning_of_format(tag["formatCode"]);
        } else if (tag.name == "xf" && section == "cellXfs") {
          styles_.push_back(own_formats.contains(id) ? own_formats[id] : meaning_of_format(id));
        }
      }});
}

Sheet Workbook::read(const SheetEntry& sheet, Index most_rows) {
  Sheet cells;
  SheetReader reader(*this, cells, most_rows);
  try {
    read_xml(zip_, sheet.part,
             {[&](const XmlTag& tag) { reader.open(tag); },
              [&](std::string_view name, std::string_view text) { reader.close(name, text); }});
  } catch (const SheetReader::Enough&) {
    return cells;
  }
  return cells;
}

}  // namespace posterity
