#pragma once

#include "base/json.h"
#include "fuzz/targets/targets.h"

namespace posterity::fuzz {

/// One of a container's items. It must have some.
template <class Items>
auto any_of(Items& items, Random& random) {
  return std::next(items.begin(), random.below(std::ssize(items)));
}

/// A number near `usual`, or at the edge of some type or range.
[[nodiscard]] nlohmann::json awkward_number(double usual, Random& random);

/// Changes, removes, repeats or renames one value anywhere in a document.
void mutate_json(nlohmann::json& document, Mutation& mutation);

/// JSON text. Bytes that are no UTF-8 are replaced.
[[nodiscard]] std::string text_of(const nlohmann::json& document);

}  // namespace posterity::fuzz
