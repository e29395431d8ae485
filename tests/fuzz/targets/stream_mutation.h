#pragma once

#include "fuzz/targets/targets.h"

namespace posterity::fuzz {

/// Changes one value in the stream of a fit for prediction, which keeps its length. A model at its
/// start is passed over, since that has a checksum and a fuzzer of its own.
[[nodiscard]] std::string mutate_stream(std::string_view bytes, bool starts_with_model,
                                        Mutation& mutation);

}  // namespace posterity::fuzz
