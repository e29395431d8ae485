// docs/formats.md describes the file.
#include "posterity/predict_fit.h"

#include <fmt/format.h>

#include <climits>

#include "base/file_kinds.h"
#include "base/stored.h"
#include "base/tensor_bytes.h"
#include "base/text.h"
#include "nn/model_bytes.h"
#include "nn/model_file.h"
#include "predict/archive.h"
#include "predict/posterior.h"

namespace posterity {
namespace {

constexpr std::string_view predict_fit_format = "posterity-predict-fit";
constexpr int predict_fit_version = 1;
constexpr std::size_t word_bytes = 8;

void store_variable(Archive& archive, Variable& variable) {
  archive(variable.name, variable.unit, variable.missing_codes, variable.decimal,
          variable.dash_is_zero, variable.levels, variable.is_time, variable.day_first);
  archive.unbounded(variable.low);
  archive.unbounded(variable.high);
  archive.require(variable.decimal == '.' || variable.decimal == ',', "schema");
}

/// How tables are read. `data` are the known rows, which the schema must describe.
void store_reading(Archive& archive, const DataSet& data, Schema& schema) {
  if (archive.reading()) schema.inputs.resize(data.inputs.cols());
  store_variable(archive, schema.target);
  archive.require(std::ssize(schema.target.levels) == data.num_classes, "schema");
  for (Index j = 0; j < std::ssize(schema.inputs); ++j) {
    Variable& input = schema.inputs[j];
    store_variable(archive, input);
    archive.require(
        input.is_category() == data.has_category(j) && input.is_time == data.has_time(j), "schema");
    for (Index i = 0; input.is_category() && i < data.inputs.rows(); ++i) {
      const double code = data.inputs(i, j);
      archive.require(!(code < 0 || code >= static_cast<double>(input.levels.size())), "schema");
    }
  }
}

PredictFit decode_fit(std::string_view bytes) {
  const TensorBytesFile file =
      decode_tensor_bytes(bytes, Checksum::required, [](const Metadata& metadata) {
        static_cast<void>(choice_entry(metadata, "format", {predict_fit_format}));
        check_format_version(whole_entry(metadata, "format_version", 1, INT_MAX),
                             predict_fit_version);
      });
  if (!file.tensors.contains("fit")) throw InputError("it holds no fit");
  Archive archive(file.tensors.at("fit").bytes);
  std::string model;
  archive(model);
  PredictFit fit{{}, PredictorState::read(PredictNetwork::as_model(decode_model(model)), archive)};
  fit.known.data = fit.predictor.known();
  store_reading(archive, fit.known.data, fit.known.schema);
  archive(fit.known.reason, fit.missing, fit.keep_codes);
  archive.require(archive.unread().size() < word_bytes, "length");
  return fit;
}

}  // namespace

std::string PredictFit::to_bytes() const {
  if (std::ssize(known.schema.inputs) != predictor.known().inputs.cols()) {
    throw InputError("the schema does not name the known rows' columns.");
  }
  Archive archive;
  TensorFile weights = PredictNetwork::of(predictor.model()).file();
  weights.metadata.erase("checksum");
  std::string model = encode_safetensors(weights);
  archive(model);
  PredictorState::of(predictor).write(archive);
  PredictFit reading{
      {.schema = known.schema, .reason = known.reason}, predictor, missing, keep_codes};
  store_reading(archive, predictor.known(), reading.known.schema);
  archive(reading.known.reason, reading.missing, reading.keep_codes);
  std::string& stream = archive.written();
  const std::size_t words = (stream.size() + word_bytes - 1) / word_bytes;
  stream.resize(words * word_bytes);
  return encode_tensor_bytes({{{"format", std::string(predict_fit_format)},
                               {"format_version", std::to_string(predict_fit_version)}},
                              {{"fit", {"I64", {static_cast<std::int64_t>(words)}, stream}}}});
}

PredictFit PredictFit::from_bytes(std::string_view bytes, const std::string& source) {
  try {
    return decode_fit(bytes);
  } catch (const InputError& error) {
    throw InputError(
        {"bad_fit",
         fmt::format("not a usable fit for prediction: {}.", printable(error.what(), 400)),
         {source}});
  }
}

void PredictFit::save(const std::filesystem::path& path) const { save_file(path, to_bytes()); }

PredictFit PredictFit::load(const std::filesystem::path& path) {
  return from_bytes(read_marked_file(path, max_tensor_file_bytes, safetensors_mark),
                    input_name(path));
}

}  // namespace posterity
