// The XML parts of a workbook, read by expat as they are unpacked.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "io/zip/zip.h"

namespace posterity {

/// A start tag. Names come without their prefixes, which differ between writers.
struct XmlTag {
  std::string_view name;
  const char* const* attributes;

  /// An attribute's value, or "" if there is none.
  [[nodiscard]] std::string_view operator[](std::string_view attribute) const;
};

struct XmlEvents {
  std::function<void(const XmlTag&)> open;
  /// Gets the element's name, and the text since the last tag.
  std::function<void(std::string_view, std::string_view)> close = {};
};

/// Throws InputError with the cause if the part is missing or malformed. What an event throws ends
/// the reading.
void read_xml(const ZipReader& zip, const std::string& part, const XmlEvents& events);

/// A workbook writes a character that XML lacks as _x001B_.
[[nodiscard]] std::string unescaped(std::string_view text);
/// UTF-8 text as the content of an element, with such escapes and XML's own.
[[nodiscard]] std::string escaped_for_workbook(std::string_view text);

}  // namespace posterity
