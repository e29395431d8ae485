#pragma once

#include "nn/model_file.h"
#include "predict/posterior.h"

namespace posterity {

/// The model of a file whose architecture is "pfn". Throws InputError with the cause; the caller
/// adds the file's name.
[[nodiscard]] std::shared_ptr<const PredictNetwork> load_pfn(TensorFile file);

}  // namespace posterity
