#include "cluster/mixture_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/packed.h"
#include "base/stored.h"
#include "cluster/mixture.h"

namespace posterity {
namespace {

using nlohmann::json;

constexpr int format_version = 2;  // Version 1 has no fill.
// Labelling takes memory for each row in proportion to these, and to the square of the dimensions.
constexpr int max_columns = 10'000;
constexpr int max_dims = 200;
constexpr int max_components = 1000;

void require(bool holds, std::string_view what) {
  if (!holds) throw InputError(std::string(what));
}

json rows_of(MatrixView matrix) {
  json rows = json::array();
  for (Index i = 0; i < matrix.rows(); ++i) {
    rows.push_back(std::vector<double>(matrix.row(i).begin(), matrix.row(i).end()));
  }
  return rows;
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

Space read_space(const json& stored, int columns) {
  Space space;
  for (const json& column : stored.at("columns")) {
    const auto source = static_cast<int>(whole_number(column.at("source"), 0, columns - 1));
    const ColumnMap map{source,
                        column.at("centre").get<double>(),
                        column.at("scale").get<double>(),
                        read_positive(column, "weight"),
                        column.at("softness").get<double>(),
                        column.at("origin").get<double>()};
    const bool soft_enough = map.softness == 0 || (map.softness > 1e-6 && map.softness < 1e9);
    require(map.scale != 0 && soft_enough && std::abs(map.origin) < 1e9,
            "a column is out of range");
    space.columns.push_back(map);
  }
  const auto used = std::ssize(space.columns);
  require(used > 0 && used <= columns, "it has the wrong number of columns");
  if (stored.contains("projection")) {
    const json& projection = stored["projection"];
    space.projection = {read_vector(projection.at("mean"), used, "mean"),
                        read_matrix(projection.at("basis"), used, "basis"),
                        read_positive(projection, "residual_variance")};
  }
  return space;
}

FittedMixture read_mixture(const json& stored) {
  check_format_version(whole_number(stored.at("format_version")), format_version);
  FittedMixture mixture;
  mixture.columns = static_cast<int>(whole_number(stored.at("columns"), 1, max_columns));
  mixture.space = read_space(stored.at("space"), mixture.columns);
  mixture.sharpness = read_positive(stored, "sharpness");
  require(mixture.sharpness > 0.1 && mixture.sharpness < 10, "\"sharpness\" is out of range");
  const int dims = mixture.space.dims();
  require(dims <= max_dims, fmt::format("it has more than {} dimensions", max_dims));
  const json& membership = stored.at("membership");
  require(std::max(membership.size(), membership.at(0).size()) <= max_components,
          fmt::format("it has more than {} components or clusters", max_components));
  for (const json& entry : stored.at("components")) {
    mixture.components.push_back({read_positive(entry, "weight"), read_positive(entry, "dof"),
                                  read_vector(entry.at("mean"), dims, "mean"),
                                  read_vector(entry.at("scale"), packed_size(dims), "scale")});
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

ClusterFit read_cluster_fit(const json& stored) {
  return ClusterFit(std::make_shared<const FittedMixture>(
      reading_json("it", [&] { return read_mixture(stored); })));
}

std::string ClusterFit::to_json() const {
  require(body_ != nullptr, "This fit is empty. Take one from the result of cluster().");
  const Space& space = body_->space;
  json stored{{"format_version", format_version},
              {"columns", body_->columns},
              {"sharpness", body_->sharpness},
              {"membership", rows_of(body_->membership)},
              {"fill", body_->fill}};
  for (const ColumnMap& map : space.columns) {
    stored["space"]["columns"].push_back({{"source", map.source},
                                          {"centre", map.centre},
                                          {"scale", map.scale},
                                          {"weight", map.weight},
                                          {"softness", map.softness},
                                          {"origin", map.origin}});
  }
  if (space.projection) {
    stored["space"]["projection"] = {{"mean", space.projection->mean},
                                     {"basis", rows_of(space.projection->basis)},
                                     {"residual_variance", space.projection->residual_variance}};
  }
  for (const Component& c : body_->components) {
    stored["components"].push_back(
        {{"weight", c.weight}, {"dof", c.dof}, {"mean", c.mean}, {"scale", c.scale}});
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
