#include "predict/suggest/search.h"

#include <algorithm>
#include <numeric>

#include "base/context.h"

namespace posterity::suggestion {
namespace {

// Of each kind, near the best trials and anywhere: the points that are scored, and the climbs.
constexpr Index scored_points = 512;
constexpr Index climbs = 4;
constexpr Index leading_trials = 8;

/// As a share of a real number's range. A model that is sure of its optimum would put a whole batch
/// there.
constexpr double least_running_gap = 0.03;

/// Ranges with no more trials than this are searched in full.
constexpr double max_listed = 2048;

std::vector<Values> list_all(const Space& space) {
  std::vector<Values> all{space.decode(Point(space.coordinates()))};
  for (const Dimension& dimension : space.dimensions()) {
    std::vector<Values> longer;
    longer.reserve(all.size() * static_cast<std::size_t>(dimension.choices()));
    for (Values& values : all) {
      for (Index k = 0; k < static_cast<Index>(dimension.choices()); ++k) {
        values[dimension.input] = dimension.value_at(0) + static_cast<double>(k);
        longer.push_back(values);
      }
    }
    all = std::move(longer);
  }
  return all;
}

void keep_untried(std::vector<Values>& choices, const Tried& tried) {
  const auto drop = [&](const auto& is_unfit) {
    if (!std::ranges::all_of(choices, is_unfit)) std::erase_if(choices, is_unfit);
  };
  drop([&](const Values& values) { return tried.contains(values); });
  drop([&](const Values& values) { return tried.is_near_running(values); });
}

Index best_of(const Space& space, const Surrogate& surrogate, const std::vector<Values>& choices) {
  Matrix points(std::ssize(choices), space.coordinates());
  for (Index i = 0; i < points.rows(); ++i)
    std::ranges::copy(space.encode(choices[i]), points.row(i).begin());
  const std::vector<double> scores = surrogate.scores(points);
  return std::ranges::max_element(scores) - scores.begin();
}

/// Moves every number a little, and now and then a few inputs anywhere.
void scatter_about(const Space& space, std::span<const double> leader, std::span<double> point,
                   Random& random) {
  const bool jumps = random.chance(0.3);
  const double redrawn = (jumps ? 1.5 : 0.5) / static_cast<double>(space.dimensions().size());
  const double reach = random.log_uniform(0.003, 0.3);
  std::ranges::copy(leader, point.begin());
  for (const Dimension& dimension : space.dimensions()) {
    if ((jumps || dimension.range->is_category()) && random.chance(redrawn)) {
      dimension.write(dimension.value_at(random.uniform()), point);
    } else if (!dimension.range->is_category()) {
      point[dimension.first] +=
          reach * (dimension.high - dimension.low) * random.uniform(-1.7, 1.7);
    }
  }
  space.settle(point);
}

/// The values that differ from these in one level, or by one in a whole number.
std::vector<Values> neighbours_of(const Space& space, const Values& values) {
  std::vector<Values> found;
  for (const Dimension& dimension : space.dimensions()) {
    const double own = values[dimension.input];
    const auto offer = [&](double value) {
      if (value != own && contains(*dimension.range, value))
        found.emplace_back(values)[dimension.input] = value;
    };
    if (dimension.range->is_category()) {
      for (Index level = 0; level < std::ssize(dimension.range->levels); ++level)
        offer(static_cast<double>(level));
    } else if (dimension.range->whole) {
      offer(own - 1);
      offer(own + 1);
    }
  }
  return found;
}

/// Climbs from a start, and adds what it finds to `found`. Whole numbers first move as real ones
/// do. Then levels and whole numbers change one at a time, and the real numbers follow.
void ascend(const Space& space, const Surrogate& surrogate, Point point, const Tried& tried,
            Random& random, std::vector<Values>& found) {
  constexpr int max_changes = 10;
  std::vector<Dimension> free;
  std::ranges::copy_if(space.dimensions(), std::back_inserter(free), [](const Dimension& d) {
    return !d.range->is_category() && d.low < d.high;
  });
  if (!free.empty()) surrogate.refine(free, point, random);
  Values values = found.emplace_back(space.decode(point));
  if (std::ranges::all_of(space.dimensions(), &Dimension::is_real)) return;

  for (int change = 0; change < max_changes; ++change) {
    std::vector<Values> choices = neighbours_of(space, values);
    choices.insert(choices.begin(), values);
    keep_untried(choices, tried);
    Values& best = choices[best_of(space, surrogate, choices)];
    if (best == values) break;
    values = std::move(best);
  }
  std::erase_if(free, [](const Dimension& dimension) { return !dimension.is_real(); });
  point = space.encode(found.emplace_back(values));
  if (free.empty()) return;
  surrogate.refine(free, point, random);
  found.push_back(space.decode(point));
}

/// Climbs from the best of some points about the leaders, or of some anywhere if there are none.
void explore(const Space& space, const Surrogate& surrogate, MatrixView leaders, const Tried& tried,
             Random& random, std::vector<Values>& found) {
  Matrix points(scored_points, space.coordinates());
  for (Index i = 0; i < points.rows(); ++i) {
    if (leaders.rows() == 0) {
      space.draw(points.row(i), random);
    } else {
      scatter_about(space, leaders.row(i % 2 == 0 ? 0 : random.below(leaders.rows())),
                    points.row(i), random);
    }
  }
  std::vector<double> scores = surrogate.scores(points);
  for (Index i = 0; i < points.rows() && tried.has_running(); ++i) {
    if (tried.is_near_running(space.decode(points.row(i)))) scores[i] = -HUGE_VAL;
  }
  // The best of each part, since the best few of all would often share one hill.
  const Index part = points.rows() / climbs;
  for (Index first = 0; first + part <= points.rows(); first += part) {
    const auto start =
        points.row(std::max_element(&scores[first], &scores[first] + part) - scores.data());
    found.push_back(space.decode(start));
    ascend(space, surrogate, {start.begin(), start.end()}, tried, random, found);
  }
  std::erase_if(found, [&](const Values& values) {
    return tried.contains(values) || tried.is_near_running(values);
  });
}

}  // namespace

void Tried::add(std::span<const double> values, bool is_running) {
  all_.emplace(values.begin(), values.end());
  if (is_running) running_.emplace_back(values.begin(), values.end());
}

bool Tried::is_near_running(std::span<const double> values) const {
  return std::ranges::any_of(running_, [&](const Values& other) {
    return std::ranges::all_of(space_->dimensions(), [&](const Dimension& dimension) {
      const double own = values[dimension.input];
      const double theirs = other[dimension.input];
      if (!dimension.is_real() || dimension.choices() == 1) return own == theirs;
      return std::abs(dimension.share_of(own) - dimension.share_of(theirs)) < least_running_gap;
    });
  });
}

std::vector<Values> draw_untried(const Space& space, const Tried& tried, Index count,
                                 Random& random) {
  std::vector<Values> choices;
  // Past this, at least half of all draws are untried.
  if (space.choices() <= std::max(max_listed, 2 * static_cast<double>(tried.size()))) {
    choices = list_all(space);
    random.shuffle(std::span(choices));
  } else {
    Point point(space.coordinates());
    choices.reserve(count);
    for (Index i = 0; i < count; ++i) {
      space.draw(point, random);
      choices.push_back(space.decode(point));
    }
  }
  keep_untried(choices, tried);
  choices.resize(std::min(count, std::ssize(choices)));
  return choices;
}

Values most_promising(const Space& space, Surrogate& surrogate, MatrixView places,
                      const Tried& tried, Random& random) {
  const Matrix leaders = take_rows(places, lowest(surrogate.centres(places), leading_trials));
  surrogate.aim(leaders);
  std::vector<Values> found;
  if (space.choices() > max_listed) {
    explore(space, surrogate, leaders, tried, random, found);
    explore(space, surrogate, {}, tried, random, found);
  }
  if (found.empty()) found = draw_untried(space, tried, static_cast<Index>(max_listed), random);
  return found[best_of(space, surrogate, found)];
}

Crowding::Crowding(const Space& space, MatrixView choices)
    : space_(&space),
      shares_(choices.rows(), std::ssize(space.dimensions())),
      scores_(choices.rows()) {
  for (Index i = 0; i < shares_.rows(); ++i) {
    for (Index k = 0; k < shares_.cols(); ++k) {
      const Dimension& dimension = space.dimensions()[k];
      shares_(i, k) = dimension.share_of(choices(i, dimension.input));
    }
  }
}

// The score is minus the sum over the added trials of the product of 1 / (gap^2 + softness).
void Crowding::add(std::span<const double> values) {
  // Keeps the criterion finite where a level or a whole number must recur.
  constexpr double softness = 0.002;
  Context::poll();
  std::vector<double> own(shares_.cols());
  std::ranges::transform(space_->dimensions(), own.begin(), [&](const Dimension& dimension) {
    return dimension.share_of(values[dimension.input]);
  });
  for (Index i = 0; i < shares_.rows(); ++i) {
    double product = 1;
    for (Index k = 0; k < shares_.cols(); ++k) {
      double gap = std::abs(shares_(i, k) - own[k]);
      const bool is_apart =
          own[k] < 0 || own[k] > 1 || (gap > 0 && space_->dimensions()[k].range->is_category());
      gap = is_apart ? 0.5 : std::min(gap, 1 - gap);
      product *= gap * gap + softness;
    }
    scores_[i] -= 1 / product;
  }
}

}  // namespace posterity::suggestion
