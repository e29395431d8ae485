// Draws from whichever prior a model or a recipe names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nn/model_file.h"
#include "posterity/cluster.h"
#include "posterity/predict.h"
#include "posterity/priors.h"

namespace posterity {

struct CountedDraw : MixtureDraw {
  int count = 0;  ///< The number of clusters that the model is taught to give.
};

/// A table without missing cells from the model's prior. Throws InputError if it is too wide.
[[nodiscard]] CountedDraw draw_table(const ClusterModel& model, Index rows, Index columns,
                                     Random& random);

/// The draws of one width from those that a model's file keeps. False for a built-in prior.
class KeptDraws {
 public:
  /// By default, the width that most have. Throws InputError if none has the width asked for.
  KeptDraws(std::vector<DataSet> draws, std::optional<Index> columns);

  explicit operator bool() const { return !draws_.empty(); }
  [[nodiscard]] const DataSet& operator[](Index s) const { return draws_[s]; }
  /// The median.
  [[nodiscard]] Index usual_rows() const;
  /// Keeps up to `most` draws that have `rows` rows, and returns their number. Throws InputError if
  /// there are not `least`.
  int choose(Index rows, int most, int least);

 private:
  std::vector<DataSet> draws_;
};

/// The metadata of a shipped model or a model's file, of either job.
[[nodiscard]] Metadata metadata_of(const std::string& name_or_path);
[[nodiscard]] bool is_for_clustering(const Metadata& model);

struct DrawOptions {
  /// 100 by default, or as many as a user's own sampler gave.
  std::optional<Index> rows = std::nullopt;
  /// By default what makes a picture, if the model takes it: 1 for regression, and otherwise 2.
  std::optional<Index> columns = std::nullopt;
  int sets = 1;
  std::optional<Task> task = std::nullopt;
  std::uint64_t seed = 0;
};

struct Draws {
  std::string prior;
  /// Then the targets are the rows' clusters.
  bool is_clustering = false;
  std::vector<DataSet> sets = {};
};

/// Throws InputError if that is too many cells for one `Draws`.
void check_drawn_cells(double cells);

/// `model` is a model's metadata or a recipe's [model] table. Set s depends on the seed and on s.
[[nodiscard]] Draws draw_sets(const Metadata& model, const DrawOptions& options);
/// The same for a shipped model or a model's file, which may be of a user's own prior.
[[nodiscard]] Draws draw_sets(const std::string& name_or_path, const DrawOptions& options);

}  // namespace posterity
