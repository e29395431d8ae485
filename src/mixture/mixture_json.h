// A fit's clusters as a JSON value, for files that hold more beside them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "posterity/mixture.h"

namespace posterity {

/// A list of lists of numbers.
[[nodiscard]] nlohmann::json rows_of(MatrixView matrix);

/// Reads what `ClusterFit::to_json` wrote. Throws InputError with the cause; the caller adds the
/// file's name.
[[nodiscard]] ClusterFit read_cluster_fit(const nlohmann::json& stored);

}  // namespace posterity
