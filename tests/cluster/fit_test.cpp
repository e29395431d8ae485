#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cluster/tables.h"

namespace posterity {
namespace {

TEST(ClusterFit, LabelsItsOwnRowsAsTheFitDidAfterARoundTrip) {
  for (const Index columns : {3, 30}) {
    Random random(columns);
    MixtureDraw draw = blobs({90, 60, 40}, columns, 2, random);
    blank_cells(draw.points, 0.2, random);
    const Clustering result = cluster(model("general"), draw.points);
    const Assignment again = ClusterFit::from_json(result.fit.to_json()).assign(draw.points);
    EXPECT_EQ(again.labels, result.labels);
    EXPECT_EQ(again.outliers, result.outliers);
    for (Index i = 0; i < draw.points.rows(); ++i) {
      EXPECT_NEAR(again.responsibilities(i, 0), result.responsibilities(i, 0), 1e-12);
    }
    EXPECT_THROW(std::ignore = result.fit.assign(Matrix(1, columns + 1)), InputError);
  }
}

TEST(ClusterFit, ARowIsLabelledAlikeBesideRowsWithGaps) {
  Matrix points = blobs({90, 60, 41}, 3, 2, Random(1)).points;
  for (Index i = 0; i < points.rows(); ++i) points(i, 1) = std::exp(points(i, 1));
  const Clustering whole = cluster(model("general"), points, {.num_clusters = 3});
  points(0, 0) = NAN;
  const Assignment beside_gap = whole.fit.assign(points);
  for (Index i = 1; i < points.rows(); ++i) {
    EXPECT_NEAR(beside_gap.responsibilities(i, 0), whole.responsibilities(i, 0), 1e-6);
  }
}

TEST(ClusterFit, RefusesNumbersThatNoFitHolds) {
  const auto whole = nlohmann::json::parse(
      cluster(model("general"), blobs({50, 50}, 2, 10, Random(1)).points).fit.to_json());
  for (const auto& [pointer, value] :
       std::map<std::string, double>{{"/format_version", 4},
                                     {"/inverse_temperature", 0},
                                     {"/membership/0/0", 50},
                                     {"/components/0/scale/1", 1e6},
                                     {"/components/0/weight", -1},
                                     {"/space/columns/0/source", 2},
                                     {"/space/columns/0/softness", 1e-200}}) {
    nlohmann::json edited = whole;
    edited.at(nlohmann::json::json_pointer(pointer)) = value;
    EXPECT_THROW(std::ignore = ClusterFit::from_json(edited.dump()), InputError) << pointer;
  }
}

// With a group of 300 and one of 100, the median lies in the larger one.
TEST(ClusterFit, FillsMissingCellsInAsItsEngineDid) {
  Matrix points = blobs({400}, 2, 0, Random(1)).points;
  for (Index i = 300; i < 400; ++i) points(i, 0) += 12;
  const auto share_of_larger = [&](std::optional<Fill> fill) {
    const Clustering result =
        cluster(model("general"), points,
                {.num_clusters = 2, .engine = Engine::em, .reference = {.fill = fill}});
    const ClusterFit fit = ClusterFit::from_json(result.fit.to_json());
    return fit.assign(Matrix(1, 2, NAN)).responsibilities(0, 0);
  };
  EXPECT_NEAR(share_of_larger(std::nullopt), 0.75, 0.01);
  EXPECT_GT(share_of_larger(Fill::median), 0.99);
}

TEST(ClusterFit, IgnoresColumnsThatSaidNothing) {
  const Matrix groups = blobs({100, 100}, 1, 10, Random(1)).points;
  Matrix points(200, 3, NAN);
  Matrix other(200, 3, 500);
  for (Index i = 0; i < 200; ++i) {
    points(i, 0) = 4;
    points(i, 1) = other(i, 1) = groups(i, 0);
  }
  for (const Engine engine : {Engine::pfn, Engine::gibbs, Engine::em}) {
    const ClusterFit fit = cluster(model("general"), points, {.engine = engine}).fit;
    EXPECT_EQ(fit.assign(other).labels, fit.assign(points).labels);
    EXPECT_LE(std::ranges::count(fit.assign(other).outliers, 1), 2);
  }
}

}  // namespace
}  // namespace posterity
