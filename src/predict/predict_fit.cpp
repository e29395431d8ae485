// docs/formats.md describes the file.
#include "posterity/predict_fit.h"

#include "base/file_kinds.h"
#include "base/stored.h"
#include "nn/model_bytes.h"
#include "nn/model_file.h"
#include "predict/fit_file.h"
#include "predict/posterior.h"

namespace posterity {
namespace {

constexpr FitFormat predict_fit_format{"posterity-predict-fit", 1};

/// How tables are read. `data` are the known rows, which the schema must describe.
void store_reading(Archive& archive, const DataSet& data, Schema& schema) {
  if (archive.reading()) schema.inputs.resize(data.inputs.cols());
  store_variable(archive, schema.target);
  archive(schema.group);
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

PredictFit decode_fit(Archive& archive) {
  std::string model;
  archive(model);
  PredictFit fit{{}, PredictorState::read(PredictNetwork::as_model(decode_model(model)), archive)};
  fit.known.data = fit.predictor.known();
  store_reading(archive, fit.known.data, fit.known.schema);
  archive(fit.known.reason, fit.missing, fit.keep_codes, fit.label_type);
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
      {.schema = known.schema, .reason = known.reason}, predictor, missing, keep_codes, label_type};
  store_reading(archive, predictor.known(), reading.known.schema);
  archive(reading.known.reason, reading.missing, reading.keep_codes, reading.label_type);
  return encode_fit_file(predict_fit_format, archive);
}

PredictFit PredictFit::from_bytes(std::string_view bytes, const std::string& source) {
  std::optional<PredictFit> fit;
  decode_fit_file(predict_fit_format, bytes, source,
                  [&](Archive& archive) { fit = decode_fit(archive); });
  return std::move(fit).value();
}

void PredictFit::save(const std::filesystem::path& path) const { save_file(path, to_bytes()); }

PredictFit PredictFit::load(const std::filesystem::path& path) {
  return from_bytes(read_marked_file(path, max_tensor_file_bytes, safetensors_mark),
                    input_name(path));
}

}  // namespace posterity
