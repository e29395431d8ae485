#include "fuzz/targets/tensor_mutation.h"

namespace posterity::fuzz {

void mutate_entry(std::map<std::string, std::string>& metadata, Mutation& mutation) {
  Random& random = mutation.random;
  const auto entry = metadata.contains("scaling") && random.chance(0.3) ? metadata.find("scaling")
                                                                        : any_of(metadata, random);
  std::string& value = entry->second;
  nlohmann::json parsed = nlohmann::json::parse(value, nullptr, /*allow_exceptions=*/false);
  if (random.chance(0.1)) {
    std::string key = entry->first;
    mutation.scramble(key);
    metadata[key] = value;
  } else if (random.chance(0.05)) {
    metadata.erase(entry);
  } else if (parsed.is_number()) {
    value = text_of(awkward_number(parsed, random));
  } else if (parsed.is_structured()) {
    mutate_json(parsed, mutation);
    value = text_of(parsed);
  } else {
    mutation.scramble(value);
  }
}

std::string mutate_header(std::string_view bytes, Mutation& mutation) {
  std::uint64_t length = 0;
  bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
  nlohmann::json header = parse_json(bytes.substr(sizeof length, length), "it");
  const std::string data(bytes.substr(sizeof length + length));
  mutate_json(header, mutation);
  const std::string text = text_of(header);
  length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data;
}

}  // namespace posterity::fuzz
