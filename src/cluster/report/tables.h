// The tables of a clustering's page, as HTML. Long ones show their start, and fold the rest.
#pragma once

#include <string>

#include "cluster/report/story.h"

namespace posterity {

/// Each cluster's size, stability and sentence; nothing for a single cluster.
[[nodiscard]] std::string cluster_list(const Story& story);

/// The clusters' centres in up to `most_columns` columns, numbers and categories alike. A few
/// clusters stand side by side, and many one below the other.
[[nodiscard]] std::string profile_tables(const Story& story, Index most_columns);

}  // namespace posterity
