// Warnings and errors as data, which each front end words for its own users.
#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// Where in the input something was found. Any part may be empty.
struct Place {
  std::string source = {};                    ///< A file's name, or what stands for it.
  std::optional<Index> line = std::nullopt;   ///< Of a file, from 1.
  std::optional<Index> row = std::nullopt;    ///< Of a frame, from 0, or as a sheet numbers it.
  std::string column = {};                    ///< Its name.
  std::optional<Index> input = std::nullopt;  ///< A matrix's column, from 0.

  /// Such as `penguins.csv, line 41, column "mass"`.
  [[nodiscard]] std::string text() const;
  bool operator==(const Place&) const = default;
};

/// An option, by the name of its field in C++, and perhaps a value for it.
struct Setting {
  std::string option;
  std::string value = {};  ///< "true" or "false" for a switch.

  bool operator==(const Setting&) const = default;
};

/// A sentence in which each "{}" stands for the next of the settings.
struct Advice {
  std::string sentence;
  std::vector<Setting> settings;

  bool operator==(const Advice&) const = default;
};

/// Spells a setting for some users. Advice is left out if this gives nothing for a setting in it.
using Wording = std::string (*)(const Setting&);

/// For C++: `keep_codes = true`.
[[nodiscard]] std::string as_field(const Setting& setting);

struct Diagnostic {
  Diagnostic(std::string code, std::string message, Place place = {});

  /// Adds advice. `sentence` is never a user's text.
  Diagnostic advise(std::string sentence, std::vector<Setting> settings = {}) &&;

  /// The place, the message and the advice.
  [[nodiscard]] std::string text(Wording wording = as_field) const;
  operator std::string() const { return text(); }
  bool operator==(const Diagnostic&) const = default;

  std::string code;     ///< The kind, such as "missing_code", which outlasts a change of words.
  std::string message;  ///< What was found. It names no option.
  Place place;
  std::vector<Advice> advice;  ///< What settles it.
};

std::ostream& operator<<(std::ostream& stream, const Diagnostic& diagnostic);

using Diagnostics = std::vector<Diagnostic>;

[[nodiscard]] std::vector<std::string> texts_of(const Diagnostics& diagnostics,
                                                Wording wording = as_field);

/// The caller's data, file or options cannot be used. The command ends with status 2 on this error,
/// and with status 1 on any other.
class InputError : public std::runtime_error {
 public:
  explicit InputError(Diagnostic diagnostic);
  /// With the code "bad_input", for a fault that no option settles.
  explicit InputError(const std::string& message);

  [[nodiscard]] const Diagnostic& diagnostic() const { return *diagnostic_; }

 private:
  std::shared_ptr<const Diagnostic> diagnostic_;  ///< Shared, so that a copy cannot throw.
};

}  // namespace posterity
