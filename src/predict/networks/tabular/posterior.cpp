#include "predict/networks/tabular/posterior.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <unordered_map>

#include "base/context.h"
#include "base/text.h"
#include "kernels/masses.h"
#include "predict/archive.h"
#include "predict/blended.h"
#include "predict/learners/arrangement.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// Numbers the subjects as they come, so that their given numbers reach no random choice. One
/// subject, or one for each row, is no grouping.
void renumber_groups(std::vector<Index>& groups) {
  std::unordered_map<Index, Index> numbers;
  for (Index& group : groups) group = numbers.try_emplace(group, std::ssize(numbers)).first->second;
  if (numbers.size() == 1 || numbers.size() == groups.size()) groups.clear();
}

/// How many rows are answered together. A long table's trees and factors do not stay in the cache,
/// so each is read for as many rows as the threads and the memory allow.
Index part_rows(MatrixView queries, int classes) {
  constexpr Index least = 64;
  constexpr Index most = 1024;
  constexpr Index most_values = 131'072;
  const Index values = queries.cols() + Index{class_features} * classes + 1;
  const Index share = (queries.rows() + Context::threads() - 1) / Context::threads();
  return std::clamp(std::min(share, most_values / values), least, most);
}

/// Several rows' completions, one after another.
struct Completions {
  std::vector<double> cells;
  std::vector<Index> starts{0};  ///< Row i has those from starts[i] to before starts[i + 1].

  Completions(const Donors& donors, MatrixView rows) {
    for (Index i = 0; i < rows.rows(); ++i) {
      const Matrix own = donors.complete(rows.row(i));
      cells.insert(cells.end(), own.data(), own.data() + own.rows() * own.cols());
      starts.push_back(starts.back() + own.rows());
    }
  }
};

/// A few completions stand for a continuum, so each is blurred by a part of their spread.
void blur_completions(std::span<const Index> starts, EncodedQueries& queries) {
  constexpr float bandwidth = 0.2F;
  for (Index i = 0; i + 1 < std::ssize(starts); ++i) {
    const std::span blends = std::span(queries.blend).subspan(starts[i], starts[i + 1] - starts[i]);
    if (blends.size() == 1) continue;
    const auto count = static_cast<float>(blends.size());
    float mean = 0;
    float variance = 0;
    for (const float blend : blends) mean += blend / count;
    for (const float blend : blends) variance += (blend - mean) * (blend - mean) / count;
    for (Index k = starts[i]; k < starts[i + 1]; ++k) {
      queries.errors[k] = std::hypot(queries.errors[k], bandwidth * std::sqrt(variance));
    }
  }
}

/// The target's distribution, from that of the target less its trend. The trend's own doubt is
/// added as a logistic distribution, whose tails allow for doubt about the trend's settings too.
std::shared_ptr<const Distribution> add_trend(const Riemann& rest, Timeline::Shift shift,
                                              const TrendScale& scale, Support support) {
  constexpr Index count = 192;
  constexpr double reach = 3.4;  // Its sinh is 15 spreads.
  const double centre = rest.quantile(0.5);
  const double spread = std::sqrt(rest.variance() + shift.variance);
  Floats grid(count + 1 + width_block);
  std::vector<double> borders;
  for (Index k = 0; k <= count; ++k) {
    grid[k] = static_cast<float>(std::sinh(reach * (2 * static_cast<double>(k) / count - 1)));
    const double border = scale.undo(centre + shift.mean + spread * grid[k]);
    const double least =
        k == 0 ? border : borders.back() + 1e-12 * std::abs(borders.back()) + 1e-100;
    borders.push_back(std::max(border, least));
  }
  const auto blur = static_cast<float>(std::sqrt(3 * shift.variance) / std::numbers::pi / spread);
  Floats masses(count + width_block, 1e-15F);
  double below = 0;
  for (Index k = 0; k < count; ++k) {
    const double up_to = k + 1 < count ? rest.cdf(centre + spread * grid[k + 1]) : 1;
    const auto mass = static_cast<float>(std::max(up_to - std::exchange(below, up_to), 0.0));
    if (blur < 0.01F) {
      masses[k] += mass;
    } else if (mass > 1e-12F) {
      add_logistic_masses(grid.data(), count, (grid[k] + grid[k + 1]) / 2, blur, mass,
                          masses.data());
    }
  }
  masses.resize(count);
  support.point_masses.clear();
  return std::make_shared<const SupportedBuckets>(
             std::make_shared<const Buckets>(std::move(borders)), scale.units, std::move(support))
      ->distribution(std::move(masses));
}

}  // namespace

TabularPosterior::TabularPosterior(const TabularNetwork& network, const DataSet& known,
                                   Random random)
    : network_(&network), columns_(column_order(known)) {
  DataSet rows = take_columns(known, columns_);
  rows = take_rows(rows, row_order(rows, random.split(0)));
  copies_ = Copies(rows);
  renumber_groups(rows.groups);
  if (rows.num_classes == 0) support_ = Support(rows.targets);
  donors_ = Donors(rows);
  timeline_ = Timeline(rows);
  // A series that rises ends near its highest value, and that this is near 1 or 100 is no evidence.
  if (timeline_.scale() && support_.high.value > 0 && !support_.high.is_taken)
    support_.high = {HUGE_VAL};
  levels_ = LevelEffects(rows);
  table_ = TableEncoder(rows, random.split(1));
  // A NaN from any fit reaches the weights, and would reach every answer.
  if (!std::isfinite(table_.learners().weights().front())) {
    throw std::runtime_error("The fits lost their precision on this table. Try another seed.");
  }
  complete(known);
  noise_ = NoiseLimits(network, table_, cache_);
  // A few equal rows are in most tables, and are not worth a word.
  if (20 * copies_.removed() >= known.inputs.rows()) {
    warnings.emplace_back(
        "copied_rows",
        fmt::format("{} of the {} known rows are copies of others, and each row counts once. "
                    "To make some count for more, give weights.",
                    with_commas(copies_.removed()), with_commas(known.inputs.rows())));
  }
}

TabularPosterior::TabularPosterior(const TabularNetwork& network, const DataSet& known,
                                   Archive& archive)
    : network_(&network) {
  store(archive, known);
  complete(known);
}

void TabularPosterior::complete(const DataSet& known) {
  cache_ = network_->read(table_);
  shared_support_ = std::make_shared<const Support>(support_);
  const BaseLearners& learners = table_.learners();
  if (known.num_classes == 0 && !timeline_.scale()) {
    buckets_ = std::make_shared<const SupportedBuckets>(learners.buckets().buckets,
                                                        learners.scale().units(), support_);
  }
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    if (known.has_category(j) || known.has_time(j)) continue;
    Range range{j, HUGE_VAL, -HUGE_VAL};
    for (Index i = 0; i < known.inputs.rows(); ++i) {
      range.low = std::min(range.low, known.inputs(i, j));  // NaN changes neither.
      range.high = std::max(range.high, known.inputs(i, j));
    }
    if (range.low < range.high) ranges_.push_back(range);
  }
}

// Names the first few inputs that have a value more than half their known range outside it.
Diagnostics TabularPosterior::extrapolations(MatrixView queries) const {
  Diagnostics found;
  for (const auto& [column, low, high] : ranges_) {
    double beyond = 0;
    for (Index i = 0; i < queries.rows(); ++i) {
      beyond = std::max({beyond, low - queries(i, column), queries(i, column) - high});
    }
    if (beyond <= high / 2 - low / 2) continue;
    if (found.size() == 3) {
      found.emplace_back("outside_range",
                         "Further inputs have values far outside their known ranges too.");
      break;
    }
    found.emplace_back(
        "outside_range",
        fmt::format("some values lie far outside {:.10g} to {:.10g}, the range in the known "
                    "rows. Their answers are extrapolations.",
                    low, high),
        Place{.input = column});
  }
  return found;
}

Prediction TabularPosterior::predict(MatrixView queries) const {
  const int classes = table_.learners().num_classes();
  Prediction result{.warnings = extrapolations(queries)};
  result.distributions.resize(classes == 0 ? queries.rows() : 0);
  result.probabilities = Matrix(classes == 0 ? 0 : queries.rows(), classes);
  const Index size = part_rows(queries, classes);
  parallel_for((queries.rows() + size - 1) / size, [&](Index part) {
    const Index first = part * size;
    const Index count = std::min(size, queries.rows() - first);
    answer_part(take_columns({queries.row(first).data(), count, queries.cols()}, columns_), first,
                result);
  });
  return result;
}

void TabularPosterior::answer_part(MatrixView rows, Index first, Prediction& result) const {
  const BaseLearners& learners = table_.learners();
  const auto [cells, starts] = Completions(donors_, rows);
  const MatrixView all(cells.data(), starts.back(), rows.cols());
  const Opinions opinions = learners.consult(levels_.apply(timeline_.apply(all)));
  EncodedQueries encoded = table_.encode(opinions);
  if (learners.num_classes() > 0) {
    const Matrix chances = network_->probabilities(table_, cache_, encoded);
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto [target, copied] = copies_.match(rows.row(i)).value_or(Copies::Match());
      const std::span own = result.probabilities.row(first + i);
      own[static_cast<Index>(target)] = copied;
      const double share = (1 - copied) / static_cast<double>(starts[i + 1] - starts[i]);
      for (Index k = starts[i]; k < starts[i + 1]; ++k) {
        for (Index c = 0; c < chances.cols(); ++c) own[c] += share * chances(k, c);
      }
    }
    return;
  }
  noise_.apply(opinions, encoded);
  blur_completions(starts, encoded);
  std::vector<Floats> masses = network_->masses(table_, cache_, encoded);
  for (Index i = 0; i < rows.rows(); ++i) {
    const Index count = starts[i + 1] - starts[i];
    std::shared_ptr<const Distribution>& answer = result.distributions[first + i];
    answer = number_answer({all.row(starts[i]).data(), count, all.cols()},
                           std::span(masses).subspan(starts[i], count));
    if (const std::optional<Copies::Match> match = copies_.match(rows.row(i))) {
      constexpr double narrowness = 100;  // About that of a bucket.
      const double width = std::max(support_.step, learners.scale().units().spread / narrowness);
      answer = mixture_of(
          {{certainty_of(match->target, width), match->chance}, {answer, 1 - match->chance}},
          shared_support_);
    }
  }
}

std::shared_ptr<const Distribution> TabularPosterior::number_answer(
    MatrixView completions, std::span<Floats> masses) const {
  const std::optional<TrendScale>& trend = timeline_.scale();
  if (!trend) {
    for (const Floats& more : masses.subspan(1))
      std::ranges::transform(masses[0], more, masses[0].begin(), std::plus());
    return buckets_->distribution(std::move(masses[0]));
  }
  const BaseLearners& learners = table_.learners();
  const Units& units = learners.scale().units();
  std::vector<WeightedDistribution> parts;
  for (Index k = 0; k < completions.rows(); ++k) {
    const Riemann rest(learners.buckets().buckets, std::move(masses[k]), units.centre,
                       units.spread);
    parts.push_back({add_trend(rest, timeline_.shift(completions.row(k)), *trend, support_),
                     1 / static_cast<double>(completions.rows())});
  }
  return mixture_of(std::move(parts), shared_support_);
}

// What two rows share is the doubt about the function, as the Gaussian process has it, and about
// the trend. Their noise is their own.
std::optional<Matrix> TabularPosterior::correlations(MatrixView first, MatrixView second) const {
  const BaseLearners& learners = table_.learners();
  struct Side {
    Matrix rows;
    Panel terms;
    std::vector<double> function_factors;
    std::vector<double> trend_factors;
  };
  const auto side_of = [&](MatrixView queries) {
    Side side{take_columns(queries, columns_)};
    side.terms = learners.coder().code(levels_.apply(timeline_.apply(side.rows))).terms;
    const std::vector<float> variances = learners.process().predict(side.terms).process.variance;
    const double rest =
        timeline_.scale()
            ? std::pow(table_.typical_error() * learners.scale().units().spread *
                           (learners.scale().inverse(0.5) - learners.scale().inverse(-0.5)),
                       2)
            : 1;
    for (Index i = 0; i < queries.rows(); ++i) {
      const double total = rest + timeline_.shift(side.rows.row(i)).variance;
      side.function_factors.push_back(std::sqrt(rest / total / (1 + variances[i])));
      side.trend_factors.push_back(1 / std::sqrt(total));
    }
    return side;
  };
  const Side left = side_of(first);
  const Side right = side_of(second);
  const Panel function = learners.process().covariance(left.terms, right.terms);
  Matrix all(first.rows(), second.rows());
  for (Index i = 0; i < all.rows(); ++i) {
    for (Index j = 0; j < all.cols(); ++j) {
      all(i, j) = left.function_factors[i] * right.function_factors[j] * function[i][j];
      if (!timeline_.scale()) continue;
      all(i, j) += left.trend_factors[i] * right.trend_factors[j] *
                   timeline_.covariance(left.rows.row(i), right.rows.row(j));
    }
  }
  return all;
}

void TabularPosterior::write(Archive& archive) const {
  // NOLINTNEXTLINE(*-const-cast): an archive that writes changes nothing.
  const_cast<TabularPosterior*>(this)->store(
      archive, {Matrix(0, std::ssize(columns_)), {}, table_.learners().num_classes()});
}

void TabularPosterior::store(Archive& archive, const DataSet& known) {
  Index columns = known.inputs.cols();
  archive(columns_, support_);
  archive.require(std::ssize(columns_) == columns, "columns");
  for (const Index column : columns_) archive.require_index(column, columns, "columns");
  copies_.store(archive, known.num_classes);
  donors_.store(archive, columns);
  timeline_.store(archive, columns);
  levels_.store(archive, columns);
  table_.store(archive, columns);
  archive.require(table_.learners().num_classes() == known.num_classes &&
                      (known.num_classes == 0 || !timeline_.scale()),
                  "targets");
  noise_.store(archive, table_.learners().coder().num_terms());
}

}  // namespace posterity
