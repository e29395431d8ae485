// What is reported when the network is being checked: an engine's diagnostics, and agreement with
// known classes. docs/reference/cluster-engines.md lists the JSON keys.
#pragma once

#include <string>

#include "posterity/cluster.h"
#include "posterity/table.h"

namespace posterity {

/// Text to add to each form of a run's results; both are empty if there is nothing to add.
struct CheckReport {
  std::string summary;       ///< Whole lines.
  std::string json_members;  ///< Each with a comma before it.
};

/// `truth` has a class for at least one row.
[[nodiscard]] CheckReport report_checks(const Clustering& clustering, Engine engine,
                                        const std::optional<Category>& truth);

}  // namespace posterity
