#include "predict/networks/pfn/encoding.h"

#include <fmt/format.h>

#include <cmath>

namespace posterity {
namespace {

// In standard units. Values are cut off here, so that single precision never overflows.
constexpr double input_limit = 50;
constexpr double target_limit = 1e9;

}  // namespace

std::vector<std::string> pfn_feature_names(const PfnSettings& settings) {
  std::vector<std::string> names;
  const auto add_numbered = [&](std::string_view word, int count) {
    for (int k = 0; k < count; ++k) names.push_back(fmt::format("{}_{}", word, k));
  };
  add_numbered("input", settings.card.max_columns);
  add_numbered("lacks_input", settings.card.max_columns);
  names.insert(names.end(), {"is_known", "log_rows"});
  if (settings.card.regression) {
    names.insert(names.end(), {"targets_centre", "targets_log_scale", "target"});
  } else {
    add_numbered("is_class", settings.card.max_classes);
  }
  return names;
}

ContextSummary summarise(const PfnScaling& scaling, std::span<const double> targets) {
  ContextSummary context{.rows = std::ssize(targets)};
  const auto weight = 1 / static_cast<double>(context.rows + 1);
  for (const double y : targets)
    context.centre += weight * scaling.target.standard(y, target_limit);
  double squares = 1;
  for (const double y : targets) {
    squares += std::pow(scaling.target.standard(y, target_limit) - context.centre, 2);
  }
  context.scale = std::sqrt(weight * squares);
  return context;
}

void encode_rows(const PfnSettings& settings, const PfnScaling& scaling,
                 const ContextSummary& context, MatrixView inputs, std::span<const double> targets,
                 EncodedRows& out) {
  const Index most = settings.card.max_columns;
  const Index features = settings.features();
  const Index before = std::ssize(out.targets);
  out.features.resize((before + inputs.rows()) * features);
  out.coordinates.resize((before + inputs.rows()) * most);
  out.targets.resize(before + inputs.rows());
  const bool known = !targets.empty();
  const auto size = static_cast<float>(std::log(context.rows + 1) - 3);
  const auto centre = static_cast<float>(std::asinh(context.centre));
  const auto scale = static_cast<float>(std::log(context.scale));
  for (Index i = 0; i < inputs.rows(); ++i) {
    float* row = &out.features[(before + i) * features];
    for (Index j = 0; j < inputs.cols(); ++j) {
      row[j] = static_cast<float>(scaling.inputs[j].standard(inputs(i, j), input_limit));
      out.coordinates[(before + i) * most + j] = row[j];
    }
    for (Index j = inputs.cols(); j < most; ++j) row[most + j] = 1;  // Marks the padding.
    float* rest = row + 2 * most;
    rest[0] = known ? 1 : 0;
    rest[1] = size;
    if (settings.card.regression) {
      rest[2] = centre;
      rest[3] = scale;
      if (!known) continue;
      const double y = scaling.target.standard(targets[i], target_limit);
      rest[4] = static_cast<float>((y - context.centre) / context.scale);
      out.targets[before + i] = static_cast<float>(y);
    } else if (known) {
      rest[2 + static_cast<Index>(targets[i])] = 2;
    }
  }
}

BucketGrid bucket_grid(const PfnScaling& scaling) {
  const Buckets& buckets = *scaling.buckets;
  const Index last = buckets.size() - 1;
  const int padded = padded_width(static_cast<int>(buckets.size()));
  BucketGrid grid{Floats(padded), Floats(padded, -1e4F)};
  for (Index i = 0; i <= last; ++i) {
    const double position = i == 0      ? buckets.borders()[1] - buckets.width(1)
                            : i == last ? buckets.borders()[last] + buckets.width(last - 1)
                                        : buckets.borders()[i] + buckets.width(i) / 2;
    grid.positions[i] = static_cast<float>(scaling.target.standard(position, target_limit));
    grid.log_widths[i] = static_cast<float>(std::log(buckets.width(i) / scaling.target.scale));
  }
  return grid;
}

}  // namespace posterity
