#include "base/file_kinds.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "base/lower_case.h"
#include "base/stored.h"
#include "base/text.h"

namespace posterity {
namespace {

/// Enough for many lines of a table, and for the names of a workbook's parts.
constexpr std::size_t glance_bytes = mebibyte;

bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// What follows a byte order mark and blank space.
std::string_view first_words(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// The JSON at the start of a safetensors file, or nothing for any other file.
std::string_view tensor_header(std::string_view bytes) {
  std::uint64_t size = 0;
  if (bytes.size() <= sizeof size || bytes[sizeof size] != '{') return {};
  std::memcpy(&size, bytes.data(), sizeof size);
  return size <= UINT32_MAX ? bytes.substr(sizeof size, size) : std::string_view();
}

bool starts_json(std::string_view bytes) { return first_words(bytes).starts_with('{'); }

/// Whether most lines have the same number of one separator, or have no words side by side as prose
/// and programs do.
bool has_columns(std::string_view text) {
  constexpr std::string_view separators = ",;\t|";
  std::map<std::pair<std::size_t, int>, int> lines_by_count;
  std::array<int, separators.size()> counts{};
  int lines = 0;
  int wordy_lines = 0;
  bool is_quoted = false;
  bool is_wordy = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    is_quoted = is_quoted != (c == '"');
    if (is_quoted || c == '\r' || (c == '\n' && (at == 0 || text[at - 1] == '\n'))) continue;
    if (const std::size_t s = separators.find(c); s != text.npos) ++counts[s];
    is_wordy = is_wordy || (c == ' ' && at > 0 && is_letter(text[at - 1]));
    if (c != '\n' && at + 1 < text.size()) continue;
    ++lines;
    wordy_lines += std::exchange(is_wordy, false) ? 1 : 0;
    for (std::size_t s = 0; s < counts.size(); ++s) {
      if (counts[s] > 0) ++lines_by_count[{s, std::exchange(counts[s], 0)}];
    }
  }
  return 2 * wordy_lines < lines ||
         std::ranges::any_of(lines_by_count, [&](auto each) { return 2 * each.second > lines; });
}

/// `is_named_table` decides only between kinds of plain text, which nothing marks.
FileKind kind_of(std::string_view bytes, bool is_named_table) {
  if (const std::string_view header = tensor_header(bytes); !header.empty()) {
    if (holds(header, "\"posterity-")) return FileKind::fit;
    return holds(header, "\"architecture\"") ? FileKind::model : FileKind::other;
  }
  if (starts_json(bytes)) return holds(bytes, "\"posterity-") ? FileKind::fit : FileKind::other;
  if (bytes.starts_with("PK\3\4")) return holds(bytes, "xl/") ? FileKind::table : FileKind::other;
  if (bytes.starts_with("PAR1") || bytes.starts_with("\x1F\x8B")) return FileKind::table;

  const std::string start = in_lower_case(first_words(bytes).substr(0, 1024));
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) return FileKind::page;
  if (start.starts_with("<svg") || start.starts_with("<?xml")) {
    return holds(start, "<svg") ? FileKind::plot : FileKind::other;
  }
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  if (!is_utf16 && bytes.find('\0') != bytes.npos) return FileKind::other;
  return is_named_table || has_columns(bytes) ? FileKind::table : FileKind::other;
}

FileKind kind_in(const std::filesystem::path& path, std::uintmax_t size) {
  const auto first = [&](std::uintmax_t most) {
    std::string bytes(std::min(size, most), '\0');
    std::ifstream file(path, std::ios::binary);
    bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
    return bytes;
  };
  std::string bytes = first(glance_bytes);
  if (bytes.empty()) return FileKind::other;  // It may not be read.
  // JSON has its keys in any order.
  if (starts_json(bytes) || !tensor_header(bytes).empty()) bytes = first(max_fit_bytes);
  return kind_of(bytes, is_one_of(in_lower_case(path.extension().string()), ".csv .tsv"));
}

}  // namespace

void check_replaceable(const std::filesystem::path& path, FileKind kind) {
  std::error_code is_no_file;
  const std::uintmax_t size = std::filesystem::file_size(path, is_no_file);
  if (is_no_file || size == 0 || is_standard_stream(path)) return;
  const FileKind found = kind_in(path, size);
  if (found == kind) return;
  constexpr std::array names{"a table", "a page", "a plot", "a fit", "a model", "something else"};
  throw InputError(Diagnostic("other_kind_of_file",
                              fmt::format("it holds {}, and is not replaced by {}.",
                                          names[static_cast<std::size_t>(found)],
                                          names[static_cast<std::size_t>(kind)]),
                              {.source = path.string()})
                       .advise("Choose another name, or delete the file."));
}

void save_file(const std::filesystem::path& path, std::string_view bytes) {
  check_replaceable(path, kind_of(bytes, false));
  write_file(path, bytes);
}

}  // namespace posterity
