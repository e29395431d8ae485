#include "cluster/priors/training_tables.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/option_checks.h"

namespace posterity {
namespace {

Index log_uniform_between(double least, double most, Random& random) {
  return static_cast<Index>(random.log_uniform(std::min(least, most), most + 1));
}

/// Mostly the paper's settings: 100 to 500 rows, 2 or 5 columns, and beta 0.01 or 0.1.
MixtureDraw gaussian_table(const SlotSettings& settings, const ModelCard& card, Random& random) {
  const Index rows = random.chance(0.88)
                         ? std::min<Index>(100 + random.below(401), card.max_rows)
                         : log_uniform_between(card.min_rows, card.max_rows, random);
  std::vector<double> odds{1, 3.5, 1, 1, 3};
  odds.resize(settings.max_columns, 1);
  const Index columns = 1 + random.categorical(odds);
  return draw_of_size(Family::gaussian, settings.max_clusters, rows, columns, random);
}

MixtureDraw general_table(const SlotSettings& settings, const ModelCard& card, ColumnKinds kinds,
                          Random& random) {
  const bool numbers = kinds == ColumnKinds::numbers;
  const double width = random.uniform();
  const Index columns =
      !numbers       ? log_uniform_between(width < 0.1 ? 2 : 5, width < 0.9 ? 25 : 80, random)
      : width < 0.04 ? 1
      : width < 0.76 ? log_uniform_between(2, 13, random)
      : width < 0.90 ? log_uniform_between(14, 50, random)
                     : log_uniform_between(50, settings.max_columns, random);
  const double usual_least_rows = numbers && columns < 14 ? 80 : 45;
  const Index rows = log_uniform_between(
      random.chance(0.85) ? usual_least_rows : std::max(card.min_rows, 3), card.max_rows, random);
  return draw_of_size(Family::general, settings.max_clusters, rows,
                      std::min<Index>(columns, settings.max_columns), random, kinds);
}

}  // namespace

void check_draw_size(int max_clusters, Index rows, Index columns) {
  require_range("max_clusters", max_clusters, 1, 10'000);
  require_range<Index>("rows", rows, 1, 100'000'000);
  require_range<Index>("columns", columns, 1, 100'000);
}

MixtureDraw draw_of_size(Family family, int max_clusters, Index rows, Index columns, Random& random,
                         ColumnKinds kinds) {
  if (family == Family::general) {
    // Some tables have more clusters than the model counts, so that its last count means "or more".
    return sample(GeneralPrior{max_clusters * 3 / 2, kinds}, rows, columns, random);
  }
  const double beta = random.chance(0.1)   ? random.log_uniform(0.003, 0.2)
                      : random.chance(0.5) ? 0.01
                                           : 0.1;
  return sample(GaussianPrior{.max_clusters = max_clusters, .beta = beta}, rows, columns, random);
}

MixtureDraw draw_training_table(const SlotSettings& settings, const ModelCard& card, Random& random,
                                std::optional<ColumnKinds> kinds) {
  constexpr std::array odds{50.0, 10.0, 7.0, 4.0, 7.0, 22.0};  // In the order of ColumnKinds.
  const Family family = settings.family;
  if (!kinds) kinds = static_cast<ColumnKinds>(settings.discrete ? random.categorical(odds) : 0);
  MixtureDraw draw = family == Family::gaussian ? gaussian_table(settings, card, random)
                                                : general_table(settings, card, *kinds, random);
  if (random.chance(family == Family::gaussian ? 0.25 : 0.2)) {
    const double most = card.max_missing * (random.chance(0.2) ? 0.1 : 1);
    const double share = random.uniform(0, most);
    blank_cells(draw.points, share, random);
  }
  return draw;
}

MixtureDraw as_mixture(const DataSet& draw) {
  MixtureDraw mixture{draw.inputs, {}, std::vector<bool>(draw.targets.size())};
  std::map<double, int> numbers;
  for (const double y : draw.targets) {
    mixture.labels.push_back(numbers.emplace(y, numbers.size()).first->second);
  }
  mixture.num_components = static_cast<int>(numbers.size());
  return mixture;
}

}  // namespace posterity
