// A fit for prediction that is kept in a file, and answers from it without fitting again.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "posterity/predict.h"
#include "posterity/schema.h"

namespace posterity {

/// The file holds the model, all that was fitted, and the known rows themselves.
struct PredictFit {
  KnownRows known;  ///< A file keeps neither its warnings nor the rows of weight 0.
  Predictor predictor;
  /// The spellings of missing that the known rows were read with, for new rows to be read alike.
  std::vector<std::string> missing = {};
  bool keep_codes = false;
  /// For a caller whose classes are not text, as in Python: its own name for their type.
  std::string label_type = {};

  /// Throws InputError for the fit of a reference engine.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws InputError, naming `source`, for bytes that are not a whole fit of a known version.
  [[nodiscard]] static PredictFit from_bytes(std::string_view bytes, const std::string& source);

  /// Replaces no file but a fit.
  void save(const std::filesystem::path& path) const;
  [[nodiscard]] static PredictFit load(const std::filesystem::path& path);
};

}  // namespace posterity
