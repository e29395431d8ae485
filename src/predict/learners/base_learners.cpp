#include "predict/learners/base_learners.h"

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "predict/learners/blend.h"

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

BaseLearners::BaseLearners(const DataSet& known, Random random) : num_classes_(known.num_classes) {
  const Index rows = known.inputs.rows();
  std::vector<double> values = known.targets;
  std::vector<double> sorted;
  if (num_classes_ == 0) {
    sorted = values;
    std::ranges::sort(sorted);
    const Units units = Units::of(sorted);
    for (double& y : values) y = units(y);
    for (double& y : sorted) y = units(y);
    const std::vector<Warp> warps = candidate_warps(sorted);
    scale_.emplace(units, warps[most_normal(warps, sorted)], sorted);
  }
  Panel targets = num_classes_ == 0 ? code_numbers(values) : code_classes(known);

  coder_.emplace(known, targets);
  const Design design = coder_->centre(known.inputs);
  const Panel& terms = design.terms;
  const Index straight = coder_->ramps_begin();
  additive_.emplace(terms, coder_->groups(), straight);
  additive_->tune(targets, 4);
  if (num_classes_ == 0) {
    targets = choose_scale(values, sorted);
    buckets_.emplace(*scale_, sorted);
  }
  additive_->tune(targets, 3);
  const std::vector<float> variances = additive_->prior_variances();
  const float noise = additive_->noise();
  effects_ = additive_->effects(coder_->owners(), known.inputs.cols());
  describe_cells(design, known_);

  logistic_ = num_classes_ > 0 && static_cast<double>(num_classes_ * rows * terms.rows() *
                                                      terms.rows()) < max_newton_work;
  const auto fit = [&](LinearFit& model) {
    return logistic_ ? model.fit_logistic(targets_, num_classes_, unit_) : model.fit(targets);
  };
  const auto fit_process = [&]() {
    std::vector<int> groups(&coder_->groups()[1],
                            coder_->groups().data() + coder_->coordinates_end());
    for (int& group : groups) --group;
    process_.emplace(terms, targets, std::move(groups), variances, noise, random.split(0));
    take(process_->fit(terms, targets), known_);
  };
  const auto columns = static_cast<float>(coder_->coordinates_end() - 1);
  const ForestOptions options{
      .rounds = rows > KernelFit::max_region_rows ? 24 : 14,
      .column_share = num_classes_ == 0 ? 0.85F : 2.5F / std::sqrt(columns + 1)};
  const auto fit_guided = [&]() {
    std::vector<int> groups(straight, 1);
    groups[0] = 0;
    linear_.emplace(terms.slice(0, straight), std::move(groups), straight);
    linear_->tune(targets, 4);
    known_.fits[linear_fit] = fit(*linear_).means;
    Estimates additive = fit(*additive_);
    known_.fits[additive_fit] = std::move(additive.means);
    known_.leverage = std::move(additive.variance);
    guided_targets_ = targets_;
    for (Index i = 0; num_classes_ == 0 && i < rows; ++i) {
      guided_targets_[i] -= known_.fits[additive_fit][0][i];
    }
    const ForestOptions own{
        .rounds = options.rounds * 3 / 4, .least_split = 3, .column_share = 0.9F};
    guided_.emplace(guided_cells(terms, known_), guided_targets_, num_classes_, own,
                    random.split(1));
    add_guided(guided_->known(), known_);
  };
  const auto fit_forest = [&]() {
    forest_.emplace(terms.slice(1, coder_->coordinates_end()).transposed(), targets_, num_classes_,
                    options, random.split(2));
    known_.places = forest_->known();
    known_.fits[leaves_fit] = average(*forest_, known_.places, &Forest::Place::leaf, targets_);
    known_.fits[branches_fit] = average(*forest_, known_.places, &Forest::Place::branch, targets_);
  };
  run_jobs({fit_process, fit_guided, fit_forest}, rows);

  if (num_classes_ > 0) {
    to_scores(known_);
    for (int k = 0; k < num_fits; ++k) {
      inverse_temperatures_[k] = best_inverse_temperature(known_.fits[k], targets_);
      to_log_probabilities(known_.fits[k], inverse_temperatures_[k]);
    }
  }
  std::ranges::copy(num_classes_ == 0 ? weigh_means(known_.fits, targets_)
                                      : weigh_probabilities(known_.fits, targets_),
                    weights_.begin());
  known_.blend = mix(known_.fits, weights_, num_classes_ > 0);
}

Panel BaseLearners::code_classes(const DataSet& known) {
  const Index rows = known.inputs.rows();
  targets_.assign(known.targets.begin(), known.targets.end());
  const auto classes = static_cast<float>(num_classes_);
  const float one_row = 1 / static_cast<float>(rows + 1);
  shares_.assign(num_classes_, one_row / classes);
  for (const float label : targets_) shares_[static_cast<int>(label)] += one_row;
  unit_ = std::sqrt(
      (1 - std::inner_product(shares_.begin(), shares_.end(), shares_.begin(), 0.0F)) / classes);
  Panel indicators(num_classes_, rows);
  for (int c = 0; c < num_classes_; ++c) std::fill_n(indicators[c], rows, -shares_[c] / unit_);
  for (Index i = 0; i < rows; ++i) indicators[static_cast<int>(targets_[i])][i] += 1 / unit_;
  return indicators;
}

Panel BaseLearners::code_numbers(std::span<const double> values) {
  targets_.clear();
  for (const double y : values) targets_.push_back(static_cast<float>(scale_->latent(y)));
  Panel latent(1, std::ssize(values));
  std::ranges::copy(targets_, latent[0]);
  return latent;
}

// Takes the warp under which the additive fit's left-out errors are likeliest, as Laplace's.
Panel BaseLearners::choose_scale(std::span<const double> values, std::span<const double> sorted) {
  const Index rows = std::ssize(values);
  const std::vector<Warp> warps = candidate_warps(sorted);
  Panel warped(std::ssize(warps), rows);
  for (Index k = 0; k < warped.rows(); ++k) {
    const double origin = warps[k](0);
    for (Index i = 0; i < rows; ++i)
      warped[k][i] = static_cast<float>(warps[k](values[i]) - origin);
  }
  const Panel left_out = additive_->fit(warped).means;
  std::vector<double> scores(warps.size());
  for (Index k = 0; k < warped.rows(); ++k) {
    double error = 1e-30;
    for (Index i = 0; i < rows; ++i) error += std::abs(left_out[k][i] - warped[k][i]);
    scores[k] = mean_log_derivative(warps[k], sorted) - std::log(error);
  }
  scores[0] += 1.5 / static_cast<double>(rows);
  scale_.emplace(Units(scale_->units()), warps[std::ranges::max_element(scores) - scores.begin()],
                 sorted);
  return code_numbers(values);
}

void BaseLearners::describe_cells(const Design& design, Opinions& opinions) const {
  opinions.outside = design.outside;
  opinions.missing = opinions.hidden = std::vector<float>(design.outside.size());
  for (const auto& [row, column] : design.unknown) {
    opinions.missing[row] += 1 / static_cast<float>(useful_columns());
    opinions.hidden[row] += effects_[column];
  }
}

// The coordinates, and the linear fit's logits of some classes. These are rounded, since
// among rows with the same inputs a left-out estimate's last digits give the target away.
Panel BaseLearners::guided_cells(const Panel& terms, const Opinions& opinions) const {
  const Panel& guides = opinions.fits[linear_fit];
  const Index columns = coder_->coordinates_end() - 1;
  const Index count = num_classes_ == 2 ? 1 : std::min<Index>(num_classes_, max_guides);
  Panel cells(columns + count, terms.cols());
  std::copy(terms[1], terms[columns + 1], cells[0]);
  std::transform(guides[guides.rows() - count], guides[guides.rows()], cells[columns],
                 [](float x) { return std::floor(2 * x); });
  return cells.transposed();
}

Panel BaseLearners::average(const Forest& forest, const Forest::Places& places,
                            Forest::Run Forest::Place::* reach,
                            std::span<const float> values) const {
  Panel means(std::max(num_classes_, 1), std::ssize(places.places) / places.trees);
  std::vector<WeightedRow> found;
  for (Index i = 0; i < means.cols(); ++i) {
    forest.neighbours(places, i, reach, found);
    if (num_classes_ > 2) {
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

void BaseLearners::add_guided(const Forest::Places& places, Opinions& opinions) const {
  Panel& means = opinions.fits[guided_fit];
  means = average(*guided_, places, &Forest::Place::leaf, guided_targets_);
  for (Index i = 0; num_classes_ == 0 && i < means.cols(); ++i) {
    means[0][i] += opinions.fits[additive_fit][0][i];
  }
}

// An estimated share can be 0 or less, so it passes through a soft floor that follows its class's.
void BaseLearners::to_scores(Opinions& opinions) const {
  for (int k = logistic_ ? process_fit : linear_fit; k < num_fits; ++k) {
    const bool centred = k <= neighbours_fit;
    Panel& fit = opinions.fits[k];
    for (int c = 0; c < num_classes_; ++c) {
      const float floor = (k <= process_fit ? 0.1F : 0.02F) *
                          std::sqrt(shares_[c] / static_cast<float>(num_classes_));
      for (float& x : std::span(fit[c], fit.cols())) {
        const double share = centred ? shares_[c] + unit_ * x : x;
        x = std::log(static_cast<float>(share + std::sqrt(share * share + 4 * floor * floor)) +
                     1e-9F);
      }
    }
  }
}

Opinions BaseLearners::consult(MatrixView queries) const {
  const Design design = coder_->code(queries);
  const Panel& terms = design.terms;
  Opinions opinions;
  describe_cells(design, opinions);
  opinions.fits[linear_fit] = linear_->predict(terms).means;
  Estimates additive = additive_->predict(terms);
  opinions.fits[additive_fit] = std::move(additive.means);
  opinions.leverage = std::move(additive.variance);
  take(process_->predict(terms), opinions);
  opinions.places = forest_->place(terms.slice(1, coder_->coordinates_end()).transposed());
  opinions.fits[leaves_fit] = average(*forest_, opinions.places, &Forest::Place::leaf, targets_);
  opinions.fits[branches_fit] =
      average(*forest_, opinions.places, &Forest::Place::branch, targets_);
  add_guided(guided_->place(guided_cells(terms, opinions)), opinions);
  if (num_classes_ > 0) {
    to_scores(opinions);
    for (int k = 0; k < num_fits; ++k)
      to_log_probabilities(opinions.fits[k], inverse_temperatures_[k]);
  }
  opinions.blend = mix(opinions.fits, weights_, num_classes_ > 0);
  return opinions;
}

}  // namespace posterity
