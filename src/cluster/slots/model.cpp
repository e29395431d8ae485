#include "cluster/slots/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <filesystem>

#include "base/files.h"

namespace posterity {
namespace {

std::string text(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) throw InputError(fmt::format("it does not give \"{}\"", key));
  return found->second;
}

int whole(const Metadata& metadata, const std::string& key, int least, int most, int step = 1) {
  const std::string digits = text(metadata, key);
  int value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || value < least ||
      value > most || value % step != 0) {
    throw InputError(fmt::format(
        "\"{}\" must be {} from {} to {}, found \"{}\"", key,
        step == 1 ? "a whole number" : fmt::format("a multiple of {}", step), least, most, digits));
  }
  return value;
}

TensorFile checked(TensorFile file) {
  const int version = whole(file.metadata, "format_version", 1, 1'000'000);
  if (version > model_format_version) {
    throw InputError(
        fmt::format("its format version is {}, and this Posterity reads up to {}; "
                    "upgrade Posterity",
                    version, model_format_version));
  }
  check_architecture(file.metadata);
  return file;
}

}  // namespace

void check_architecture(const Metadata& metadata) {
  if (const std::string kind = text(metadata, "architecture"); kind != "slots") {
    throw InputError(
        fmt::format("its architecture is \"{}\", and clustering needs \"slots\"", kind));
  }
}

SlotSettings read_settings(const Metadata& metadata) {
  const std::string prior = text(metadata, "prior");
  if (prior != "gaussian" && prior != "general") {
    throw InputError(
        fmt::format("the prior must be \"gaussian\" or \"general\", found \"{}\"", prior));
  }
  return {.family = prior == "gaussian" ? Family::gaussian : Family::general,
          .max_clusters = whole(metadata, "max_clusters", 1, 50),
          .max_rows = whole(metadata, "max_rows", 100, max_neighbour_rows),
          .width = whole(metadata, "width", width_block, 1024, width_block),
          .pair_width = whole(metadata, "pair_width", width_block, 256, width_block),
          .blocks = whole(metadata, "blocks", 1, 16),
          .seeds = whole(metadata, "seeds", 2, 100),
          .max_slots = whole(metadata, "max_slots", whole(metadata, "max_clusters", 1, 50), 100),
          .rounds = whole(metadata, "rounds", 1, 20),
          .chains = whole(metadata, "chains", 1, 32)};
}

ModelCard read_card(const Metadata& metadata) {
  const SlotSettings settings = read_settings(metadata);
  return {.name = text(metadata, "name"),
          .description = text(metadata, "description"),
          .max_clusters = settings.max_clusters,
          .min_rows = whole(metadata, "min_rows", 2, 100),
          .max_rows = settings.max_rows,
          .max_columns = whole(metadata, "max_columns", 1,
                               settings.family == Family::gaussian ? max_slot_dims : 2000),
          .max_missing = whole(metadata, "max_missing_percent", 0, 99) / 100.0};
}

SlotModel::SlotModel(TensorFile contents)
    : file(checked(std::move(contents))),
      card(read_card(file.metadata)),
      settings(read_settings(file.metadata)),
      network(settings, stored_parameters(file.tensors)) {}

ClusterModel ClusterModel::load(const std::string& name_or_path) {
  std::string stored;
  std::string_view bytes = shipped_model(name_or_path);
  if (bytes.empty()) {
    if (std::error_code unknown; !std::filesystem::exists(name_or_path, unknown)) {
      throw InputError(fmt::format("The model \"{}\" is neither a file nor one of {}.",
                                   name_or_path, fmt::join(shipped(), ", ")));
    }
    bytes = stored = read_file(name_or_path);
  }
  try {
    return ClusterModel(std::make_shared<const SlotModel>(decode_safetensors(bytes)));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: not a usable model: {}.", name_or_path, error.what()));
  }
}

const ModelCard& ClusterModel::card() const { return body_->card; }

}  // namespace posterity
