#include "fuzz/targets/json_mutation.h"

#include <array>
#include <cmath>
#include <vector>

namespace posterity::fuzz {
namespace {

using nlohmann::json;

struct Place {
  json* parent;
  json::iterator at;
};

void list_places(json& parent, std::vector<Place>& places) {
  if (!parent.is_structured()) return;
  for (auto at = parent.begin(); at != parent.end(); ++at) {
    places.push_back({&parent, at});
    list_places(*at, places);
  }
}

/// A value that the document has under the same key elsewhere is the likeliest to be read further.
json donor(const Place& place, const std::vector<Place>& places, Random& random) {
  for (int attempt = 0; attempt < 200 && place.parent->is_object(); ++attempt) {
    const Place& other = *any_of(places, random);
    if (other.parent->is_object() && other.at.key() == place.at.key()) return *other.at;
  }
  return *any_of(places, random)->at;
}

}  // namespace

json awkward_number(double usual, Random& random) {
  static constexpr std::array<std::int64_t, 16> wholes{
      0,         1,        -1,     2,      3,         16,        17,
      100,       1000,     10'000, 65'536, INT32_MAX, INT32_MIN, INT64_C(1) << 32U,
      INT64_MAX, INT64_MIN};
  static constexpr std::array reals{0.5, 1e-6, 1e-30, 1e-200, 5e-324,
                                    1e6, 9e28, 3e38,  1e200,  1e308};
  switch (random.below(5)) {
    case 0:
      return *any_of(wholes, random);
    case 1:
      return *any_of(reals, random) * (random.chance(0.7) ? 1 : -1);
    case 2:
      return usual * std::exp(3 * random.normal());
    default:
      return static_cast<std::int64_t>(std::fmod(usual, 1e9)) + random.below(9) - 4;
  }
}

void mutate_json(json& document, Mutation& mutation) {
  Random& random = mutation.random;
  std::vector<Place> places;
  list_places(document, places);
  if (places.empty()) return;
  const Place place = *any_of(places, random);
  json& value = *place.at;
  if (random.chance(0.12)) {
    place.parent->erase(place.at);
  } else if (random.chance(0.25)) {
    value = donor(place, places, random);
  } else if (random.chance(0.1) && place.parent->is_array()) {
    place.parent->insert(place.at, json(value));
  } else if (random.chance(0.05) && place.parent->is_object()) {
    std::string key = place.at.key();
    mutation.scramble(key);
    json moved = std::move(value);
    place.parent->erase(place.at);
    (*place.parent)[key] = std::move(moved);
  } else if (value.is_number()) {
    value = awkward_number(value.get<double>(), random);
  } else if (value.is_string()) {
    mutation.scramble(value.get_ref<std::string&>());
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else {
    value = random.chance(0.5) ? json(value.type()) : awkward_number(0, random);
  }
}

std::string text_of(const json& document) {
  return document.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace posterity::fuzz
