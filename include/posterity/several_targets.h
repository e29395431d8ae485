// Several numeric targets, predicted together. With simulations as the known rows and an
// observation as the new one, that is the posterior of the simulator's parameters.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/answers.h"
#include "posterity/schema.h"

namespace posterity {

/// Rows with several targets each.
struct JointData {
  Matrix inputs;   ///< NaN marks a missing cell. A category's cells are positions in its levels.
  Matrix targets;  ///< All finite.
  /// Empty, or one for each column. Without them the columns are numbers, called x0, y0 and so on.
  std::vector<Variable> input_variables = {};
  std::vector<Variable> target_variables = {};
  /// Empty, or each row's relative weight, such as its importance weight under another prior.
  std::vector<double> weights = {};
  /// How the table was read, for new rows to be read alike.
  std::vector<std::string> missing = {};
  bool keep_codes = false;
};

struct JointOptions {
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  std::function<void()> poll = {};
};

/// What is known of each target of each new row, from `draws` draws of it.
struct JointAnswers {
  static constexpr Index draws = 1000;

  Matrix means;  ///< Rows by targets, as the next two are.
  Matrix sds;
  std::vector<Matrix> quantiles;  ///< One for each of `levels`.
  std::vector<double> levels;
};

/// The joint distribution of the targets given the inputs, fitted once. Copies are cheap, and
/// threads may share one.
class JointPredictor {
 public:
  static constexpr Index min_rows = 10;
  static constexpr Index max_targets = 50;
  static constexpr Index max_inputs = 1000;
  /// A new row that lacks inputs which the known rows have is answered by a fit without those. One
  /// call makes at most this many such fits.
  static constexpr Index max_patterns = 64;

  /// Throws InputError for data outside the limits above.
  explicit JointPredictor(JointData known, const JointOptions& options = {});

  /// `count` by rows x targets: the targets of row i start in column i x targets. Rows are drawn
  /// independently, and a row's draws do not depend on the other rows, copies of it aside.
  [[nodiscard]] Matrix sample(MatrixView queries, Index count, Random random,
                              const RunOptions& options = {}) const;
  /// No row's answer depends on the others.
  [[nodiscard]] JointAnswers answer(MatrixView queries, const AnswerOptions& options = {}) const;
  /// Warns of rows that are unlike every known row, whose answers are guesses.
  [[nodiscard]] Diagnostics check(MatrixView queries, const RunOptions& options = {}) const;

  /// With its variables filled in, and without the rows of weight 0.
  [[nodiscard]] const JointData& known() const;
  [[nodiscard]] std::uint64_t seed() const;
  /// The positions of the inputs that show some bearing on the targets. No other is used.
  [[nodiscard]] std::vector<Index> used_inputs() const;
  /// About the known rows.
  [[nodiscard]] Diagnostics warnings() const;

  /// The file holds all that was fitted, and the known rows themselves.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws InputError, naming `source`, for bytes that are not a whole fit of a known version.
  [[nodiscard]] static JointPredictor from_bytes(std::string_view bytes, const std::string& source);
  /// Replaces no file but a fit.
  void save(const std::filesystem::path& path) const;
  [[nodiscard]] static JointPredictor load(const std::filesystem::path& path);
  /// Whether these bytes, or this file, start as such a fit does.
  [[nodiscard]] static bool is_start_of_fit(std::string_view bytes);
  [[nodiscard]] static bool is_saved_in(const std::filesystem::path& path);

 private:
  friend struct JointState;
  explicit JointPredictor(std::shared_ptr<const struct JointState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const JointState> state_;
};

/// Simulation-based calibration: where true targets rank among the draws of a fit that did not see
/// them. Right answers give uniform ranks.
struct JointValidation {
  static constexpr Index max_rows = 500;
  static constexpr Index draws = 99;

  /// Of one target, or of all together.
  struct Check {
    std::vector<int> ranks;  ///< For each row, from 0 to `draws`. Ties are broken at random.
    double coverage = NAN;   ///< The share of rows inside their central 90% region.
    double r2 = NAN;         ///< The share of a target's variance that the inputs explain.
    /// Whether the ranks are as even as chance makes them in 99 of 100 tables, for all checks at
    /// once.
    bool is_calibrated = true;
  };

  std::vector<double> weights;  ///< Of each row that was held out. They sum to one.
  std::vector<Check> targets;
  /// Ranks by the Mahalanobis distance from the draws' mean, which tests the correlations too.
  Check together;

  [[nodiscard]] Diagnostics warnings(const JointData& known) const;
};

/// Holds out one of `folds` after another, until half of `max_rows` or all rows are answered.
/// Throws InputError for under 2 folds, or if too few rows would remain.
[[nodiscard]] JointValidation cross_validate(const JointPredictor& predictor, int folds = 5,
                                             const RunOptions& options = {});

struct KnownJointRows {
  JointData data;
  Diagnostics warnings;
};

/// Reads the rows that have a number in each of `targets`, with inputs as from `choose_inputs`.
[[nodiscard]] KnownJointRows read_known(const Table& table, std::span<const std::string> targets,
                                        const InputChoice& choice = {});
/// Reads the inputs of `known` by name, in any order and among any others.
[[nodiscard]] NewRows read_new(const Table& table, const JointData& known);

/// A predictor and whatever else is at hand, for people to read. It borrows all of them.
struct JointFindings {
  const JointPredictor& predictor;
  MatrixView queries = {};
  const JointValidation* validation = nullptr;
  std::string title = {};
  std::vector<std::string> warnings = {};
  RunOptions run = {};
};

/// The first answers and the checks, for a terminal 100 characters wide.
[[nodiscard]] std::string summary_text(const JointFindings& findings);
/// One SVG image: the pair plot of the first new row, or else of the known targets.
[[nodiscard]] std::string plot_svg(const JointFindings& findings);
/// An HTML element whose styles touch nothing outside it, for a notebook.
[[nodiscard]] std::string summary_html(const JointFindings& findings);
/// A whole page with no script and no outside resource.
[[nodiscard]] std::string report_html(const JointFindings& findings);

}  // namespace posterity
