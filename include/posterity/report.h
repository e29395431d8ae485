// A clustering for people to read: as text, as a plot, and as a page.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "posterity/analysis.h"
#include "posterity/cluster.h"
#include "posterity/table.h"

namespace posterity {

/// A clustering with the table that it describes. It borrows both.
struct Findings {
  MatrixView points;
  const Clustering& clustering;
  std::vector<std::string> columns = {};      ///< Leave empty for "column1", "column2" and so on.
  std::span<const Category> categories = {};  ///< Beside the columns of `points`.
  std::string title = {};                     ///< Usually the file's name.
  /// The rows were labelled by an earlier fit, so `count_posterior` is about other rows.
  bool from_saved_fit = false;
  /// Empty if every column holds numbers, or else one for each column, which also names it.
  std::span<const Variable> variables = {};
  std::span<const double> weights = {};    ///< Empty, or a relative weight for each row.
  std::span<const double> stability = {};  ///< Empty, or what `cluster_stability` gave.
};

// Each function throws InputError if the parts of `findings` differ in rows or columns. Names and
// levels are only ever shown as text, and the result's size does not grow with the table's.

/// For each cluster, a sentence on the few columns that set it apart most.
[[nodiscard]] std::vector<std::string> describe_clusters(const Findings& findings);

/// P(k) as bars, then each cluster's size, centre and sentence, for a terminal 100 characters wide.
[[nodiscard]] std::string summary_text(const Findings& findings);

/// One SVG image of the rows, coloured by cluster, with uncertain rows and outliers marked.
[[nodiscard]] std::string plot_svg(const Findings& findings);

/// An HTML element whose styles touch nothing outside it, for a notebook.
[[nodiscard]] std::string summary_html(const Findings& findings);

/// A whole page with no script and no outside resource.
[[nodiscard]] std::string report_html(const Findings& findings);

}  // namespace posterity
