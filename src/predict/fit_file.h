// What the stored fits for prediction share. docs/formats.md describes the files.
#pragma once

#include <functional>

#include "posterity/schema.h"
#include "predict/archive.h"

namespace posterity {

struct FitFormat {
  std::string_view name;
  int version = 1;
};

void store_variable(Archive& archive, Variable& variable);

/// A safetensors file around what was written to the archive.
[[nodiscard]] std::string encode_fit_file(FitFormat format, Archive& archive);

/// Has `read` take all of such a file's archive. Throws InputError, naming `source`, if either
/// finds a fault.
void decode_fit_file(FitFormat format, std::string_view bytes, const std::string& source,
                     const std::function<void(Archive&)>& read);

}  // namespace posterity
