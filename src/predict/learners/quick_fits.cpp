#include "predict/learners/quick_fits.h"

#include <algorithm>

#include "base/context.h"
#include "predict/archive.h"

namespace posterity {
namespace {

/// Past this many multiplications for a Newton step on every class, least squares stands in for
/// logistic regression.
constexpr double max_newton_work = 1e10;
constexpr Index max_guides = 8;

/// Runs jobs side by side, or on a large table in turn, each with all the threads.
void run_jobs(std::initializer_list<std::function<void()>> jobs, Index rows) {
  if (rows > KernelFit::max_region_rows) {
    for (const auto& job : jobs) job();
    return;
  }
  const auto run = [&](Index k) { jobs.begin()[k](); };
  parallel_for(std::ssize(jobs), rows < 64 ? 1 : Context::threads(), run);
}

void take(KernelEstimates estimates, Opinions& opinions) {
  opinions.fits[process_fit] = std::move(estimates.process.means);
  opinions.variance = std::move(estimates.process.variance);
  opinions.fits[neighbours_fit] = std::move(estimates.neighbours);
  opinions.nearest = std::move(estimates.nearest);
}

}  // namespace

QuickFits::QuickFits(const DataSet& known, std::optional<TargetScale> scale, Random random,
                     Opinions& left_out)
    : scale_(scale ? scale : most_normal_scale(known)), targets_(known, scale_) {
  const Index rows = known.inputs.rows();
  const int classes = known.num_classes;
  const std::vector<float> row_weights =
      known.weights.empty() ? std::vector<float>() : targets_.weights;
  Panel targets = targets_.outputs();
  coder_ = DesignCoder(known, targets);
  Design design = coder_.centre(known.inputs);
  const Panel& terms = design.terms;
  const Index straight = coder_.ramps_begin();
  additive_ = LinearFit(terms, coder_.groups(), straight, row_weights);
  additive_.tune(targets, 4);
  if (classes == 0 && !scale) {
    choose_scale(known);
    targets = targets_.outputs();
  }
  additive_.tune(targets, 3);
  const std::vector<float> variances = additive_.prior_variances();
  const float noise = additive_.noise();
  effects_ = additive_.effects(coder_.owners(), known.inputs.cols());
  describe_cells(design, left_out);

  logistic_ = classes > 0 &&
              static_cast<double>(classes * rows * terms.rows() * terms.rows()) < max_newton_work;
  const auto fit = [&](LinearFit& model) {
    return logistic_ ? model.fit_logistic(targets_.values, classes, targets_.unit)
                     : model.fit(targets);
  };
  const auto fit_process = [&]() {
    std::vector<int> groups(&coder_.groups()[1], coder_.groups().data() + coder_.coordinates_end());
    for (int& group : groups) --group;
    process_ = KernelFit(terms, targets, std::move(groups), variances, noise, random.split(0));
    take(process_.fit(terms, targets, row_weights), left_out);
  };
  const auto columns = static_cast<float>(coder_.coordinates_end() - 1);
  const ForestOptions options{.rounds = 14,
                              .column_share = classes == 0 ? 0.85F : 2.5F / std::sqrt(columns + 1),
                              .row_weights = row_weights,
                              .groups = known.groups};
  const auto fit_guided = [&]() {
    std::vector<int> groups(straight, 1);
    groups[0] = 0;
    linear_ = LinearFit(terms.slice(0, straight), std::move(groups), straight, row_weights);
    linear_.tune(targets, 4);
    left_out.fits[linear_fit] = fit(linear_).means;
    Estimates additive = fit(additive_);
    left_out.fits[additive_fit] = std::move(additive.means);
    left_out.leverage = std::move(additive.variance);
    guided_targets_ = targets_.values;
    for (Index i = 0; classes == 0 && i < rows; ++i)
      guided_targets_[i] -= left_out.fits[additive_fit][0][i];
    const ForestOptions own{options.rounds * 3 / 4, 3, 0.9F, row_weights, known.groups};
    guided_ = Forest(guided_cells(terms, left_out), guided_targets_, classes, own, random.split(1));
    add_guided(guided_.known(), left_out);
  };
  const auto fit_forest = [&]() {
    forest_ = Forest(terms.slice(1, coder_.coordinates_end()).transposed(), targets_.values,
                     classes, options, random.split(2));
    left_out.places = forest_.known();
    add_forest(left_out);
  };
  run_jobs({fit_process, fit_guided, fit_forest}, rows);
  to_scores(left_out);
  left_out.terms = std::move(design.terms);
}

// Takes the warp under which the additive fit's left-out errors are likeliest, as Laplace's.
void QuickFits::choose_scale(const DataSet& known) {
  const Index rows = std::ssize(known.targets);
  const SortedTargets sorted(known.targets);
  const std::vector<Warp> warps = sorted.candidate_warps();
  Panel warped(std::ssize(warps), rows);
  for (Index k = 0; k < warped.rows(); ++k) {
    const double origin = warps[k](0);
    for (Index i = 0; i < rows; ++i) {
      warped[k][i] = static_cast<float>(warps[k](sorted.units(known.targets[i])) - origin);
    }
  }
  const Panel left_out = additive_.fit(warped).means;
  std::vector<double> scores(warps.size());
  for (Index k = 0; k < warped.rows(); ++k) {
    double error = 1e-30;
    for (Index i = 0; i < rows; ++i) error += std::abs(left_out[k][i] - warped[k][i]);
    scores[k] = mean_log_derivative(warps[k], sorted.values) - std::log(error);
  }
  scores[0] += 1.5 / static_cast<double>(rows);
  scale_.emplace(sorted.units, warps[std::ranges::max_element(scores) - scores.begin()],
                 sorted.values);
  targets_ = CodedTargets(known, scale_);
}

void QuickFits::describe_cells(const Design& design, Opinions& opinions) const {
  opinions.outside = design.outside;
  opinions.missing = opinions.hidden = std::vector<float>(design.outside.size());
  for (const auto& [row, column] : design.unknown) {
    opinions.missing[row] += 1 / static_cast<float>(std::max<Index>(coder_.useful_columns(), 1));
    opinions.hidden[row] += effects_[column];
  }
}

Index QuickFits::num_guides() const {
  return targets_.num_classes == 2 ? 1 : std::min<Index>(targets_.num_classes, max_guides);
}

// The coordinates, and the linear fit's logits of some classes. These are rounded, since
// among rows with the same inputs a left-out estimate's last digits give the target away.
Panel QuickFits::guided_cells(const Panel& terms, const Opinions& opinions) const {
  const Panel& guides = opinions.fits[linear_fit];
  const Index columns = coder_.coordinates_end() - 1;
  const Index count = num_guides();
  Panel cells(columns + count, terms.cols());
  std::copy(terms[1], terms[columns + 1], cells[0]);
  std::transform(guides[guides.rows() - count], guides[guides.rows()], cells[columns],
                 [](float x) { return std::floor(2 * x); });
  return cells.transposed();
}

Panel QuickFits::average(const Forest& forest, const Forest::Places& places,
                         Forest::Run Forest::Place::* reach, std::span<const float> values) const {
  Panel means(std::max(targets_.num_classes, 1), std::ssize(places.places) / places.trees);
  std::vector<WeightedRow> found;
  for (Index i = 0; i < means.cols(); ++i) {
    forest.neighbours(places, i, reach, found);
    if (targets_.num_classes > 2) {
      for (const auto [row, weight] : found) means[static_cast<int>(values[row])][i] += weight;
      continue;
    }
    float mean = 0;
    for (const auto [row, weight] : found) mean += weight * values[row];
    means[0][i] = 1 - mean;
    means[means.rows() - 1][i] = mean;
  }
  return means;
}

void QuickFits::add_forest(Opinions& opinions) const {
  opinions.fits[leaves_fit] =
      average(forest_, opinions.places, &Forest::Place::leaf, targets_.values);
  opinions.fits[branches_fit] =
      average(forest_, opinions.places, &Forest::Place::branch, targets_.values);
}

void QuickFits::add_guided(const Forest::Places& places, Opinions& opinions) const {
  Panel& means = opinions.fits[guided_fit];
  means = average(guided_, places, &Forest::Place::leaf, guided_targets_);
  for (Index i = 0; targets_.num_classes == 0 && i < means.cols(); ++i) {
    means[0][i] += opinions.fits[additive_fit][0][i];
  }
}

// An estimated share can be 0 or less, so it passes through a soft floor that follows its class's.
void QuickFits::to_scores(Opinions& opinions) const {
  for (int k = logistic_ ? process_fit : linear_fit; k < num_quick_fits; ++k) {
    const bool centred = k <= neighbours_fit;
    Panel& fit = opinions.fits[k];
    for (int c = 0; c < targets_.num_classes; ++c) {
      const float floor = (k <= process_fit ? 0.1F : 0.02F) *
                          std::sqrt(targets_.shares[c] / static_cast<float>(targets_.num_classes));
      for (float& x : std::span(fit[c], fit.cols())) {
        const double share = centred ? targets_.shares[c] + targets_.unit * x : x;
        x = std::log(static_cast<float>(share + std::sqrt(share * share + 4 * floor * floor)) +
                     1e-9F);
      }
    }
  }
}

Opinions QuickFits::consult(MatrixView queries) const {
  Design design = coder_.code(queries);
  const Panel& terms = design.terms;
  Opinions opinions;
  describe_cells(design, opinions);
  opinions.fits[linear_fit] = linear_.predict(terms).means;
  Estimates additive = additive_.predict(terms);
  opinions.fits[additive_fit] = std::move(additive.means);
  opinions.leverage = std::move(additive.variance);
  take(process_.predict(terms), opinions);
  opinions.places = forest_.place(terms.slice(1, coder_.coordinates_end()).transposed());
  add_forest(opinions);
  add_guided(guided_.place(guided_cells(terms, opinions)), opinions);
  to_scores(opinions);
  opinions.terms = std::move(design.terms);
  return opinions;
}

void QuickFits::store(Archive& archive, Index columns) {
  archive(scale_, targets_, logistic_, guided_targets_, effects_);
  archive.require(scale_.has_value() == (targets_.num_classes == 0) &&
                      std::ssize(effects_) == columns &&
                      (scale_ ? guided_targets_.size() == targets_.values.size()
                              : guided_targets_ == targets_.values),
                  "targets");
  coder_.store(archive, columns);
  const Index outputs = std::max(targets_.num_classes, 1);
  const Index rows = std::ssize(targets_.values);
  linear_.store(archive, coder_.num_terms(), outputs);
  additive_.store(archive, coder_.num_terms(), outputs);
  process_.store(archive, coder_.num_terms(), outputs);
  forest_.store(archive, rows, coder_.coordinates_end() - 1);
  guided_.store(archive, rows, coder_.coordinates_end() - 1 + num_guides());
}

}  // namespace posterity
