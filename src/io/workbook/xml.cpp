#include "io/workbook/xml.h"

#include <expat.h>
#include <fmt/format.h>

#include <charconv>
#include <exception>
#include <optional>

#include "base/files.h"
#include "base/text.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

/// Of a tag or of the text between two. A cell holds at most 32,767 characters.
constexpr std::size_t max_token_bytes = 4 * mebibyte;
constexpr int max_xml_depth = 64;

std::string_view without_prefix(std::string_view name) { return name.substr(name.find(':') + 1); }

struct XmlReader {
  const XmlEvents& events;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser{XML_ParserCreate(nullptr),
                                                                 XML_ParserFree};
  std::string text = {};
  int depth = 0;
  std::size_t bytes_since_tag = 0;
  std::exception_ptr failure = nullptr;

  /// An exception must not pass through expat's C.
  template <class Step>
  static void guarded(void* self, const Step& step) {
    XmlReader& reader = *static_cast<XmlReader*>(self);
    try {
      if (!reader.failure) step(reader);
    } catch (...) {
      reader.failure = std::current_exception();
      XML_StopParser(reader.parser.get(), XML_FALSE);
    }
  }

  static void on_open(void* self, const char* name, const char** attributes) {
    guarded(self, [&](XmlReader& reader) {
      if (++reader.depth > max_xml_depth) throw InputError("its XML is nested more than 64 deep");
      reader.events.open({without_prefix(name), attributes});
      reader.pass_tag();
    });
  }

  static void on_close(void* self, const char* name) {
    guarded(self, [&](XmlReader& reader) {
      --reader.depth;
      if (reader.events.close) reader.events.close(without_prefix(name), reader.text);
      reader.pass_tag();
    });
  }

  static void on_text(void* self, const char* text, int size) {
    guarded(self, [&](XmlReader& reader) { reader.text.append(text, size); });
  }

  static void on_doctype(void* self, const char*, const char*, const char*, int) {
    guarded(self, [](XmlReader&) {
      throw InputError("its XML declares a document type, whose entities could grow without bound");
    });
  }

  void pass_tag() {
    text.clear();
    bytes_since_tag = 0;
  }
};

/// The character that an escape at the start of `text` stands for.
std::optional<unsigned> escape_at(std::string_view text) {
  unsigned code = 0;
  if (text.size() < 7 || !text.starts_with("_x") || text[6] != '_' ||
      std::from_chars(&text[2], &text[6], code, 16).ptr != &text[6]) {
    return std::nullopt;
  }
  return code;
}

}  // namespace

std::string_view XmlTag::operator[](std::string_view attribute) const {
  for (const char* const* pair = attributes; *pair != nullptr; pair += 2) {
    if (without_prefix(pair[0]) == attribute) return pair[1];
  }
  return "";
}

void read_xml(const ZipReader& zip, const std::string& part, const XmlEvents& events) {
  XmlReader reader{events};
  XML_Parser parser = reader.parser.get();
  if (parser == nullptr) throw std::bad_alloc();
  XML_SetUserData(parser, &reader);
  XML_SetElementHandler(parser, XmlReader::on_open, XmlReader::on_close);
  XML_SetCharacterDataHandler(parser, XmlReader::on_text);
  XML_SetStartDoctypeDeclHandler(parser, XmlReader::on_doctype);
  const auto parse = [&](std::string_view piece, bool is_last) {
    reader.bytes_since_tag += piece.size();
    const XML_Status status =
        XML_Parse(parser, piece.data(), static_cast<int>(piece.size()), is_last ? 1 : 0);
    if (reader.failure) std::rethrow_exception(reader.failure);
    if (reader.bytes_since_tag > max_token_bytes) {
      throw InputError(
          fmt::format("it has a cell or a tag of more than {} MiB", max_token_bytes / mebibyte));
    }
    if (status == XML_STATUS_OK) return;
    throw InputError(fmt::format("its part {} is malformed: {}", in_quotes(part),
                                 XML_ErrorString(XML_GetErrorCode(parser))));
  };
  zip.read(part, [&](std::string_view piece) { parse(piece, false); });
  parse("", true);
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // Beyond ASCII, XML can hold every character that is text.
    if (const auto code = escape_at(text.substr(at)); code && *code < 0x80) {
      plain += static_cast<char>(*code);
      at += 6;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

std::string escaped_for_workbook(std::string_view text) {
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const auto c = static_cast<unsigned char>(rest.front());
    if (c == '&' || c == '<' || c == '>' || c == '\r') {
      safe += fmt::format("&#{};", c);
    } else if ((c < ' ' && c != '\t' && c != '\n') || escape_at(rest)) {
      safe += fmt::format("_x{:04X}_", c);
    } else if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {
      safe += rest[2] == '\xBE' ? "_xFFFE_" : "_xFFFF_";
      at += 2;
    } else {
      safe += rest.front();
    }
  }
  return safe;
}

}  // namespace posterity
