#include "cluster/networks/rows/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "base/eigen.h"
#include "cluster/labels.h"
#include "nn/schedule.h"
#include "nn/softmax.h"

namespace posterity {
namespace {

/// A missing cell adds its column's variance in the cluster, and no covariance. A tenth of a row
/// spread over the whole box keeps the result defined for a cluster with few rows or none.
GaussianCluster moments(MatrixView points, const UnitBox& box, const Matrix& shares,
                        Index cluster) {
  constexpr double stray = 0.1;
  const Index dims = points.cols();
  GaussianCluster result{stray, std::vector<double>(dims), Matrix(dims, dims)};
  std::vector<double> observed(dims, stray);
  for (Index j = 0; j < dims; ++j) result.mean[j] = stray / 2;
  for (Index i = 0; i < points.rows(); ++i) {
    result.weight += shares(i, cluster);
    for (Index j = 0; j < dims; ++j) {
      if (std::isnan(points(i, j))) continue;
      observed[j] += shares(i, cluster);
      result.mean[j] += shares(i, cluster) * box(points(i, j), j);
    }
  }
  for (Index j = 0; j < dims; ++j) result.mean[j] /= observed[j];

  auto covariance = as_eigen(result.covariance);
  covariance.diagonal().setConstant(stray / 100);
  Eigen::VectorXd gap(dims);
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < dims; ++j) {
      gap[j] = std::isnan(points(i, j)) ? 0 : box(points(i, j), j) - result.mean[j];
    }
    covariance.noalias() += shares(i, cluster) * gap * gap.transpose();
  }
  for (Index j = 0; j < dims; ++j) {
    covariance(j, j) *= result.weight / observed[j];
    gap[j] = std::max(box.range[j], 0.0);
    result.mean[j] = box.low[j] + gap[j] * result.mean[j];
  }
  covariance = gap.asDiagonal() * (covariance / result.weight) * gap.asDiagonal();
  result.weight /= static_cast<double>(points.rows());
  return result;
}

}  // namespace

RowModel::RowModel(TensorFile contents)
    : ClusterNetwork(std::move(contents), {}),
      settings(read_row_settings(file.metadata)),
      network(settings, stored_parameters(file.tensors), Arithmetic::bfloat16) {
  card = settings.card;
}

EngineAnswer infer_rows(const RowModel& model, MatrixView points, std::span<const Index> order,
                        const ClusterOptions& options) {
  const RowSettings& settings = model.settings;
  EngineAnswer answer{.count_posterior = std::vector<double>(model.card.max_clusters)};
  const UnitBox whole(points);
  for (Index j = 0; j < points.cols(); ++j) {
    if (whole.range[j] <= 0) continue;
    check_spread(j, whole.low[j], whole.low[j] + whole.range[j], whole.range[j]);
    answer.columns.push_back(j);
  }

  Matrix sample(std::min<Index>(std::ssize(order), model.card.max_rows), points.cols());
  for (Index i = 0; i < sample.rows(); ++i) {
    std::ranges::copy(points.row(order[i]), sample.row(i).begin());
  }
  const UnitBox box(sample);
  const auto read = [&](int count) {
    Floats features;
    encode_table_rows(settings, box, sample, count, features);
    return model.network.read(features);
  };

  Floats token;
  encode_count_token(settings, 0, token);
  softmax_of(model.network.answer(read(0), token).data(), answer.count_posterior);
  const int count = options.num_clusters.value_or(most_probable(answer.count_posterior));

  const ContextCache cache = read(count);
  answer.responsibilities = Matrix(points.rows(), count);
  const auto label_part = [&](Index first, Index rows) {
    Floats features;
    encode_table_rows(settings, box, {points.row(first).data(), rows, points.cols()}, count,
                      features);
    const Floats logits = model.network.answer(cache, features);
    for (Index i = 0; i < rows; ++i) {
      softmax_of(&logits[i * model.network.outputs()], answer.responsibilities.row(first + i));
    }
  };
  for_query_parts(points.rows(), label_part);
  for (int c = 0; c < count; ++c) {
    answer.clusters.push_back(moments(points, whole, answer.responsibilities, c));
  }
  if (points.cols() < settings.min_columns) {
    answer.warnings.emplace_back(
        "few_columns",
        fmt::format("The table has {} columns, and the {} model was trained on {} or more.",
                    points.cols(), model.card.name, settings.min_columns));
  }
  return answer;
}

}  // namespace posterity
