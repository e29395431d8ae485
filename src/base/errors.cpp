#include "posterity/errors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "base/text.h"

namespace posterity {
namespace {

std::string worded(const Advice& advice, Wording wording) {
  std::string sentence = advice.sentence;
  std::size_t at = 0;
  for (const Setting& setting : advice.settings) {
    const std::string spelled = wording(setting);
    if (spelled.empty()) return "";
    at = sentence.find("{}", at);
    sentence.replace(at, 2, spelled);
    at += spelled.size();
  }
  return sentence;
}

}  // namespace

std::string Place::text() const {
  std::vector<std::string> parts;
  if (!source.empty()) parts.push_back(printable(source, 4096));
  if (line) parts.push_back(fmt::format("line {}", *line));
  if (row) parts.push_back(fmt::format("row {}", *row));
  if (!column.empty()) parts.push_back("column " + in_quotes(column));
  if (column.empty() && input) parts.push_back(fmt::format("input {}", *input + 1));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string as_field(const Setting& setting) {
  const auto& [option, value] = setting;
  if (value.empty()) return option;
  const bool is_bare = is_one_of(value, "true false") || std::ranges::all_of(value, is_digit);
  return option + " = " + (is_bare ? value : in_quotes(value));
}

Diagnostic::Diagnostic(std::string code, std::string message, Place place)
    : code(std::move(code)), message(std::move(message)), place(std::move(place)) {}

Diagnostic Diagnostic::advise(std::string sentence, std::vector<Setting> settings) && {
  advice.push_back({std::move(sentence), std::move(settings)});
  return std::move(*this);
}

std::string Diagnostic::text(Wording wording) const {
  std::string all = message;
  for (const Advice& each : advice) {
    const std::string sentence = worded(each, wording);
    if (!sentence.empty() && !all.empty() && !all.ends_with('\n')) all += ' ';
    all += sentence;
  }
  if (all.ends_with('\n')) all.pop_back();
  const std::string where = place.text();
  return where.empty() ? all : where + ": " + all;
}

std::ostream& operator<<(std::ostream& stream, const Diagnostic& diagnostic) {
  return stream << diagnostic.text();
}

std::vector<std::string> texts_of(const Diagnostics& diagnostics, Wording wording) {
  std::vector<std::string> texts;
  texts.reserve(diagnostics.size());
  for (const Diagnostic& diagnostic : diagnostics) texts.push_back(diagnostic.text(wording));
  return texts;
}

InputError::InputError(Diagnostic diagnostic)
    : std::runtime_error(diagnostic.text()),
      diagnostic_(std::make_shared<const Diagnostic>(std::move(diagnostic))) {}

InputError::InputError(const std::string& message) : InputError(Diagnostic("bad_input", message)) {}

}  // namespace posterity
