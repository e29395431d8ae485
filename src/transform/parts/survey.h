// A first pass over a long table, which shows that its parts are read as the whole would be.
#pragma once

#include <map>

#include "io/files/parts.h"
#include "posterity/schema.h"

namespace posterity {

struct Survey {
  Index rows = 0;
  /// The decimal mark for results, unless every number is whole.
  std::optional<char> decimal;
  bool has_targets = false;
};

/// Reads the inputs, and `target` if it is given and there. Throws InputError for a cell that
/// cannot be read, and NeedsWholeTable if the parts write a column in different ways.
[[nodiscard]] Survey survey_parts(const TableParts& parts, std::span<const Variable> inputs,
                                  const Variable* target = nullptr);

/// The warnings of all the parts, with one of each kind about each thing.
class PartWarnings {
 public:
  /// Once for each part.
  void add(const Diagnostics& warnings);
  [[nodiscard]] Diagnostics merged() const;

 private:
  struct Entry {
    Diagnostic first;
    Index parts = 0;
    bool varies = false;
  };

  Index parts_ = 0;
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace posterity
