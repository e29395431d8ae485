#include "predict/learners/linear_fit.h"
#include "base/context.h"
#include "predict/archive.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace posterity {
namespace {

float sum_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0F);
}

/// Adds the penalties to the diagonal, each raised to what single precision can resolve, and
/// takes `invert_root`. Sums over many rows can round so far that the matrix is indefinite. That
/// shows as a posterior variance above the prior's, and the penalties are then raised further.
void invert_penalised(Panel& gram, std::vector<float>& penalties) {
  const Panel plain = gram;
  for (const float floor : {2e-5F, 2e-4F, 2e-3F, 2e-2F}) {
    gram = plain;
    for (Index j = 0; j < gram.rows(); ++j) {
      penalties[j] = std::max(penalties[j], floor * gram[j][j]);
      gram[j][j] += penalties[j];
    }
    invert_root(gram, std::ranges::min(penalties));
    const auto is_sound = [](float variance, float penalty) { return variance * penalty < 2; };
    if (std::ranges::equal(column_squares(gram), penalties, is_sound)) return;
  }
}

/// The share of a Newton step under which no row's logit moves far enough to overshoot. There is
/// more room for a row that is fitted well: much more if the step moves it further the right way.
float safe_step(const Panel& change, const Panel& errors) {
  float largest = 0;
  for (Index i = 0; i < errors.cols(); ++i) {
    const float error = std::abs(errors[0][i]);
    const float room = change[0][i] * errors[0][i] < 0 ? 0.02F / (error + 1e-6F) : 0.5F / error;
    largest = std::max(largest, std::abs(change[0][i]) / std::max(room, 1.0F));
  }
  return std::min(1.0F, 4 / largest);
}

/// The softmax of logits, classes by rows, under changes to one class at a time.
class Softmax {
 public:
  Softmax(Index classes, Index rows) : logits(classes, rows), odds_(classes, rows), totals_(rows) {
    for (Index c = 0; c < classes; ++c) std::fill_n(odds_[c], rows, 1.0F);
    std::ranges::fill(totals_, static_cast<double>(classes));
  }

  [[nodiscard]] float chance(Index c, Index i) const {
    return static_cast<float>(odds_[c][i] / std::max<double>(totals_[i], odds_[c][i]));
  }
  void move(Index c, const float* change, float step) {
    for (Index i = 0; i < logits.cols(); ++i) {
      totals_[i] -= odds_[c][i];
      logits[c][i] += step * change[i];
      odds_[c][i] = std::exp(std::clamp(logits[c][i], -20.0F, 20.0F));
      totals_[i] += odds_[c][i];
    }
  }

  Panel logits;

 private:
  Panel odds_;
  std::vector<double> totals_;
};

}  // namespace

LinearFit::LinearFit(Panel terms, std::vector<int> groups, Index second_kind,
                     std::vector<float> row_weights)
    : terms_(std::move(terms)),
      by_row_(terms_.transposed()),
      row_weights_(std::move(row_weights)),
      gram_(row_weights_.empty()
                ? product(by_row_, by_row_, Form::symmetric)
                : product(weighted(terms_).transposed(), by_row_, Form::symmetric)),
      groups_(std::move(groups)),
      second_kind_(second_kind),
      ratios_(groups_.back() + 1, 1 / static_cast<float>(second_kind)) {
  ratios_[0] = 100;
}

Panel LinearFit::weighted(Panel values) const {
  for (Index k = 0; k < values.rows(); ++k) {
    for (Index i = 0; i < std::ssize(row_weights_); ++i) values[k][i] *= row_weights_[i];
  }
  return values;
}

float LinearFit::solve(const Panel& moments) {
  std::vector<float> penalties(groups_.size());
  for (Index j = 0; j < std::ssize(groups_); ++j) penalties[j] = 1 / ratios_[groups_[j]];
  root_ = gram_;
  invert_penalised(root_, penalties);
  const Panel whitened = product(root_, moments, Form::lower);
  weights_ = product(root_, whitened, Form::lower_transposed);
  return sum_of(column_squares(whitened));
}

// A group with g well-determined weights w proposes the ratio |w|^2 / (g noise). It gets the
// geometric mean of that, counted g times, and of its kind's typical ratio.
void LinearFit::tune(const Panel& targets, int steps) {
  const Panel moments = product(terms_, weighted(targets).transposed());
  const float total = sum_of(row_products(weighted(targets), targets));
  const auto rows = static_cast<float>(terms_.cols());
  const auto outputs = static_cast<float>(targets.rows());
  const float pooling = 0.25F / std::sqrt(std::max(outputs - 1, 1.0F));
  const float start = -std::log(static_cast<float>(second_kind_));
  const Index count = std::ssize(ratios_);
  const Index split = second_kind_ < std::ssize(groups_) ? groups_[second_kind_] : count;
  for (int step = 0; step < steps; ++step) {
    noise_ = std::max((total - solve(moments) + outputs / 4) / (rows * outputs), 1e-4F);
    const std::vector<float> variances = column_squares(root_);
    const std::vector<float> squares = row_products(weights_, weights_);
    std::vector<float> determined(count, 1e-4F);
    std::vector<float> proposed(count, 1e-9F);
    for (Index j = 1; j < std::ssize(groups_); ++j) {
      determined[groups_[j]] += std::max(1 - variances[j] / ratios_[groups_[j]], 0.0F);
      proposed[groups_[j]] += squares[j] / (outputs * noise_);
    }
    for (Index g = 1; g < count; ++g) proposed[g] = std::log(proposed[g] / determined[g]);
    for (const auto& [begin, end] : {std::pair<Index, Index>(1, split), {split, count}}) {
      float weight = 0.3F;
      float typical = weight * start;
      for (Index g = begin; g < end; ++g) {
        const float trust = determined[g] / (determined[g] + pooling);
        weight += trust;
        typical += trust * proposed[g];
      }
      for (Index g = begin; g < end; ++g) {
        const float mean =
            (determined[g] * proposed[g] + pooling * typical / weight) / (determined[g] + pooling);
        ratios_[g] = std::clamp(std::exp(mean), 0.01F / rows, 1e3F);
      }
    }
  }
}

Estimates LinearFit::fit(const Panel& targets) {
  solve(product(terms_, weighted(targets).transposed()));
  Estimates left_out = predict(terms_);
  for (Index i = 0; i < terms_.cols(); ++i) {
    const float leverage = std::min(row_weight(i) * left_out.variance[i], 0.999F);
    const float pull = leverage / (1 - leverage);
    left_out.variance[i] = std::min(left_out.variance[i], 0.999F / row_weight(i)) / (1 - leverage);
    for (Index k = 0; k < targets.rows(); ++k) {
      left_out.means[k][i] -= pull * (targets[k][i] - left_out.means[k][i]);
    }
  }
  return left_out;
}

// Newton's method on one class at a time; of two classes, the first keeps logit 0. The prior starts
// as that of least squares on the scale of discriminant analysis, and the evidence rescales it.
Estimates LinearFit::fit_logistic(std::span<const float> labels, int num_classes, float unit) {
  const Index size = terms_.rows();
  const Index rows = terms_.cols();
  Estimates left_out =
      fit(Panel(0, rows));  // For the variances, which stay those of least squares.
  left_out.means = Panel(num_classes, rows);
  weights_ = Panel(size, num_classes);
  Softmax softmax(num_classes, rows);
  const int sweeps = num_classes == 2 ? 7 : 6;
  float looseness = 1.5F;
  Panel curved(rows, size);
  Panel errors(1, rows);
  std::vector<float> curvatures(rows);
  std::vector<float> penalties(size);
  for (int sweep = 1; sweep <= sweeps; ++sweep) {
    float determined = 1;
    float used = 1;
    for (int c = num_classes == 2 ? 1 : 0; c < num_classes; ++c) {
      for (Index i = 0; i < rows; ++i) {
        const float chance = softmax.chance(c, i);
        const float curvature = curvatures[i] =
            row_weight(i) * std::max(chance * (1 - chance), 1e-5F);
        errors[0][i] = (labels[i] == static_cast<float>(c) ? 1.0F : 0.0F) - chance;
        std::transform(by_row_[i], by_row_[i + 1], curved[i],
                       [curvature](float x) { return curvature * x; });
      }
      Context::poll();
      for (Index j = 0; j < size; ++j) {
        penalties[j] = j == 0 ? 0.05F : noise_ * unit * unit / (looseness * ratios_[groups_[j]]);
      }
      Panel root = product(curved, by_row_, Form::symmetric);
      invert_penalised(root, penalties);
      Panel gradient = product(weighted(errors), by_row_).transposed();
      for (Index j = 0; j < size; ++j) gradient[j][0] -= penalties[j] * weights_[j][c];
      const Panel newton =
          product(root, product(root, gradient, Form::lower), Form::lower_transposed);
      const Panel change = product(newton, terms_, Form::transposed);

      const float step = safe_step(change, errors);
      softmax.move(c, change[0], step);
      const std::vector<float> variances = column_squares(root);
      for (Index j = 0; j < size; ++j) {
        weights_[j][c] += step * newton[j][0];
        if (j == 0) continue;
        determined += 1 - penalties[j] * variances[j];
        used += penalties[j] * weights_[j][c] * weights_[j][c];
      }
      if (sweep < sweeps) continue;
      const std::vector<float> spreads = column_squares(product(root, terms_, Form::lower));
      for (Index i = 0; i < rows; ++i) {
        const float error =
            (labels[i] == static_cast<float>(c) ? 1.0F : 0.0F) - softmax.chance(c, i);
        left_out.means[c][i] =
            softmax.logits[c][i] -
            row_weight(i) * error * spreads[i] / std::max(1 - curvatures[i] * spreads[i], 0.02F);
      }
    }
    if (sweep >= 2 && sweep + 2 <= sweeps) {
      looseness = std::clamp(looseness * used / std::max(determined, 1.0F), 0.5F, 30.0F);
    }
  }
  return left_out;
}

Estimates LinearFit::predict(const Panel& terms) const {
  const Panel own = terms.slice(0, root_.rows());
  return {means(own), column_squares(product(root_, own, Form::lower))};
}

std::vector<float> LinearFit::effects(std::span<const Index> owners, Index columns) const {
  const Index outputs = weights_.cols();
  std::vector<float> variances(columns);
  for (Index a = 0; a < std::ssize(owners); ++a) {
    for (Index b = a; b < std::ssize(owners) && owners[a] >= 0; ++b) {
      if (owners[b] != owners[a]) continue;
      const float shared =
          std::inner_product(weights_[a], weights_[a] + outputs, weights_[b], 0.0F);
      variances[owners[a]] += (a == b ? 1.0F : 2.0F) * gram_[a][b] * shared;
    }
  }
  for (float& x : variances) x = std::max(x, 0.0F) / static_cast<float>(outputs * terms_.cols());
  return variances;
}

std::vector<float> LinearFit::prior_variances() const {
  std::vector<float> variances(groups_.size());
  for (Index j = 0; j < std::ssize(groups_); ++j) variances[j] = ratios_[groups_[j]] * noise_;
  return variances;
}

void LinearFit::store(Archive& archive, Index terms, Index outputs) {
  archive(root_, weights_);
  archive.require(root_.rows() <= terms && root_.cols() == root_.rows() &&
                      weights_.rows() == root_.rows() && weights_.cols() == outputs,
                  "linear fit");
}

}  // namespace posterity
