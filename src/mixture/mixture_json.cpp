#include "mixture/mixture_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/json.h"
#include "base/packed.h"
#include "base/stored.h"
#include "mixture/mixture.h"

namespace posterity {
namespace {

using nlohmann::json;

constexpr int format_version = 3;  // Earlier ones have no discrete columns.
// Labelling takes memory for each row in proportion to these, and to the square of the dimensions.
constexpr int max_stored_columns = 100'000;
constexpr int max_dims = 200;
constexpr int max_components = 2000;
constexpr int max_discrete = 200;
constexpr int max_maps = 1'000'000;

void require(bool holds, std::string_view what) {
  if (!holds) throw InputError(std::string(what));
}

std::vector<double> read_vector(const json& values, Index size, std::string_view name) {
  require(values.is_array() && std::ssize(values) == size,
          fmt::format("\"{}\" needs {} numbers", name, size));
  auto numbers = values.get<std::vector<double>>();
  require(std::ranges::all_of(numbers, [](double x) { return std::abs(x) < 1e29; }),
          fmt::format("\"{}\" holds a number out of range", name));
  return numbers;
}

Matrix read_matrix(const json& rows, Index columns, std::string_view name) {
  require(rows.is_array() && !rows.empty() && columns > 0, fmt::format("\"{}\" is empty", name));
  std::vector<double> cells;
  for (const json& row : rows) {
    const std::vector<double> values = read_vector(row, columns, name);
    cells.insert(cells.end(), values.begin(), values.end());
  }
  return Matrix(MatrixView(cells.data(), std::ssize(rows), columns));
}

double read_positive(const json& parent, const char* key) {
  const auto value = parent.at(key).get<double>();
  require(value > 0 && value < 1e29, fmt::format("\"{}\" must be positive", key));
  return value;
}

std::vector<double> read_probabilities(const json& values, Index size, std::string_view name) {
  std::vector<double> numbers = read_vector(values, size, name);
  require(std::ranges::all_of(numbers, [](double p) { return p > 1e-200 && p < 1 + 1e-9; }),
          fmt::format("\"{}\" must hold probabilities above 0", name));
  return numbers;
}

LevelMap read_level_map(const json& stored, int columns) {
  const json& shares = stored.at("shares");
  require(shares.size() <= max_levels, fmt::format("a column has over {} levels", max_levels));
  LevelMap map{.source = static_cast<int>(whole_number(stored.at("source"), 0, columns - 1)),
               .ordered = stored.at("ordered").get<bool>(),
               .values = stored.at("values").get<std::vector<double>>(),
               .shares = read_probabilities(shares, std::ssize(shares), "shares")};
  for (const json& level : stored.at("levels")) {
    map.levels.push_back(static_cast<int>(whole_number(level, 0, std::ssize(shares) - 1)));
  }
  require(!map.values.empty() && map.levels.size() == map.values.size() &&
              std::ranges::adjacent_find(map.values, std::greater_equal()) == map.values.end(),
          "a discrete column needs rising values, each with a level");
  return map;
}

Space read_space(const json& stored, int columns) {
  Space space;
  for (const json& column : stored.at("columns")) {
    const auto source = static_cast<int>(whole_number(column.at("source"), 0, columns - 1));
    ColumnMap map{source, column.at("centre").get<double>(), column.at("scale").get<double>(),
                  read_positive(column, "weight")};
    const Warp warp{column.at("origin").get<double>(), column.at("softness").get<double>()};
    if (warp.width != 0) map.warp = warp;
    if (column.contains("level")) map.level = column["level"].get<double>();
    const bool soft_enough = !map.warp || (warp.width > 1e-6 && warp.width < 1e9);
    require(map.scale != 0 && soft_enough && std::abs(warp.centre) < 1e9,
            "a column is out of range");
    space.columns.push_back(map);
  }
  const auto used = std::ssize(space.columns);
  for (const json& column : stored.value("discrete", json::array())) {
    space.discrete.push_back(read_level_map(column, columns));
  }
  require(used + space.discrete.size() > 0 && used <= max_maps &&
              std::ssize(space.discrete) <= std::min(columns, max_discrete),
          "it has the wrong number of columns");
  if (stored.contains("projection")) {
    const json& projection = stored["projection"];
    space.projection = {read_vector(projection.at("mean"), used, "mean"),
                        read_matrix(projection.at("basis"), used, "basis"),
                        read_positive(projection, "residual_variance")};
    if (projection.contains("miss_limit")) {
      space.projection->miss_limit = read_positive(projection, "miss_limit");
    }
  }
  return space;
}

FittedMixture read_mixture(const json& stored) {
  const std::int64_t version = whole_number(stored.at("format_version"));
  check_format_version(version, format_version);
  FittedMixture mixture;
  mixture.columns = static_cast<int>(whole_number(stored.at("columns"), 1, max_stored_columns));
  mixture.space = read_space(stored.at("space"), mixture.columns);
  mixture.inverse_temperature =
      read_positive(stored, version < 3 ? "sharpness" : "inverse_temperature");
  require(mixture.inverse_temperature > 0.1 && mixture.inverse_temperature < 10,
          "its inverse temperature is out of range");
  Index levels = 0;
  for (const LevelMap& map : mixture.space.discrete) levels += std::ssize(map.shares);
  const int dims = mixture.space.dims();
  require(dims <= max_dims, fmt::format("it has more than {} dimensions", max_dims));
  const json& membership = stored.at("membership");
  require(std::max(membership.size(), membership.at(0).size()) <= max_components,
          fmt::format("it has more than {} components or clusters", max_components));
  for (const json& entry : stored.at("components")) {
    mixture.components.push_back({read_positive(entry, "weight"), read_positive(entry, "dof"),
                                  read_vector(entry.at("mean"), dims, "mean"),
                                  read_vector(entry.at("scale"), packed_size(dims), "scale")});
    if (levels > 0) {
      mixture.components.back().levels = read_probabilities(entry.at("levels"), levels, "levels");
    }
    const std::vector<double>& scale = mixture.components.back().scale;
    for (int i = 0; i < dims; ++i) {
      for (int j = 0; j <= i; ++j) {
        const double bound = std::sqrt(scale[packed(i, i)]) * std::sqrt(scale[packed(j, j)]);
        require(bound > 0 && std::abs(scale[packed(i, j)]) <= 1.001 * bound,
                "a scale is no covariance");
      }
    }
  }
  mixture.membership = read_matrix(membership, std::ssize(membership.at(0)), "membership");
  require(mixture.membership.rows() == std::ssize(mixture.components),
          "\"membership\" needs a row for each component");
  for (Index s = 0; s < mixture.membership.rows(); ++s) {
    const auto [least, most] = std::ranges::minmax(mixture.membership.row(s));
    require(least >= 0 && most > 0 && most < 1 + 1e-9, "\"membership\" must hold probabilities");
  }
  mixture.fill = stored.value("fill", std::vector<double>());
  require(mixture.fill.empty() || std::ssize(mixture.fill) == mixture.columns,
          "its fill does not have one value for each column");
  return mixture;
}

}  // namespace

json rows_of(MatrixView matrix) {
  json rows = json::array();
  for (Index i = 0; i < matrix.rows(); ++i) {
    rows.push_back(std::vector<double>(matrix.row(i).begin(), matrix.row(i).end()));
  }
  return rows;
}

ClusterFit read_cluster_fit(const json& stored) {
  return reading_json("it", [&] { return read_mixture(stored); }).into_fit();
}

std::string ClusterFit::to_json() const {
  const FittedMixture& mixture = FittedMixture::of(*this);
  json stored{{"format_version", format_version},
              {"columns", mixture.columns},
              {"inverse_temperature", mixture.inverse_temperature},
              {"membership", rows_of(mixture.membership)},
              {"fill", mixture.fill}};
  json& space = stored["space"] = {{"columns", json::array()}, {"discrete", json::array()}};
  for (const ColumnMap& map : mixture.space.columns) {
    space["columns"].push_back({{"source", map.source},
                                {"centre", map.centre},
                                {"scale", map.scale},
                                {"weight", map.weight},
                                {"softness", map.warp ? map.warp->width : 0},
                                {"origin", map.warp ? map.warp->centre : 0}});
    if (map.level) space["columns"].back()["level"] = *map.level;
  }
  for (const LevelMap& map : mixture.space.discrete) {
    space["discrete"].push_back({{"source", map.source},
                                 {"ordered", map.ordered},
                                 {"values", map.values},
                                 {"levels", map.levels},
                                 {"shares", map.shares}});
  }
  if (const std::optional<Projection>& projection = mixture.space.projection) {
    space["projection"] = {{"mean", projection->mean},
                           {"basis", rows_of(projection->basis)},
                           {"residual_variance", projection->residual_variance},
                           {"miss_limit", projection->miss_limit}};
  }
  for (const Component& c : mixture.components) {
    stored["components"].push_back({{"weight", c.weight},
                                    {"dof", c.dof},
                                    {"mean", c.mean},
                                    {"scale", c.scale},
                                    {"levels", c.levels}});
  }
  return stored.dump();
}

ClusterFit ClusterFit::from_json(std::string_view text) {
  try {
    return read_cluster_fit(parse_json(text, "it"));
  } catch (const InputError& error) {
    throw InputError(fmt::format("Not a usable fit: {}.", error.what()));
  }
}

}  // namespace posterity
