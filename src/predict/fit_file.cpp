#include "predict/fit_file.h"

#include <fmt/format.h>

#include <climits>

#include "base/stored.h"
#include "base/tensor_bytes.h"
#include "base/text.h"
#include "nn/model_file.h"

namespace posterity {
namespace {

constexpr std::size_t word_bytes = 8;

}  // namespace

void store_variable(Archive& archive, Variable& variable) {
  archive(variable.name, variable.unit, variable.missing_codes, variable.decimal,
          variable.dash_is_zero, variable.levels, variable.is_time, variable.day_first,
          variable.offsets, variable.zone);
  archive.unbounded(variable.low);
  archive.unbounded(variable.high);
  archive.require(variable.decimal == '.' || variable.decimal == ',', "schema");
}

std::string encode_fit_file(FitFormat format, Archive& archive) {
  std::string& stream = archive.written();
  const std::size_t words = (stream.size() + word_bytes - 1) / word_bytes;
  stream.resize(words * word_bytes);
  return encode_tensor_bytes(
      {{{"format", std::string(format.name)}, {"format_version", std::to_string(format.version)}},
       {{"fit", {"I64", {static_cast<std::int64_t>(words)}, stream}}}});
}

void decode_fit_file(FitFormat format, std::string_view bytes, const std::string& source,
                     const std::function<void(Archive&)>& read) {
  try {
    const TensorBytesFile file =
        decode_tensor_bytes(bytes, Checksum::required, [&](const Metadata& metadata) {
          static_cast<void>(choice_entry(metadata, "format", {format.name}));
          check_format_version(whole_entry(metadata, "format_version", 1, INT_MAX), format.version);
        });
    if (!file.tensors.contains("fit")) throw InputError("it holds no fit");
    Archive archive(file.tensors.at("fit").bytes);
    read(archive);
    archive.require(archive.unread().size() < word_bytes, "length");
  } catch (const InputError& error) {
    throw InputError(
        {"bad_fit",
         fmt::format("not a usable fit for prediction: {}.", printable(error.what(), 400)),
         {source}});
  }
}

}  // namespace posterity
