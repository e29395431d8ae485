#include "predict/networks/tabular/encoding.h"
#include "predict/archive.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

namespace posterity {
namespace {

/// The traits of an outcome. Errors are in units of their typical size. Each fit's absolute error
/// or log loss follows, less the blend's.
enum NumberTrait : std::uint8_t { signed_error, absolute_error, root_error, at_lowest, at_highest };
enum ClassTrait : std::uint8_t { surprise, log_loss, is_right, entropy, squared_loss };

Index likeliest(const Panel& blend, Index row) {
  Index best = 0;
  for (Index c = 1; c < blend.rows(); ++c) best = blend[c][row] > blend[best][row] ? c : best;
  return best;
}

float entropy_of(const Panel& blend, Index row) {
  float sum = 0;
  for (Index c = 0; c < blend.rows(); ++c) sum -= std::exp(blend[c][row]) * blend[c][row];
  return sum;
}

float log_odds(float log_chance) {
  return log_chance - std::log(std::max(1 - std::exp(log_chance), 1e-5F));
}

/// A systematic sample in proportion to the weights. With equal weights it is the first rows, which
/// are in random order.
std::vector<Index> context_rows(std::span<const float> weights) {
  const Index count = std::min(std::ssize(weights), max_context_rows);
  std::vector<Index> rows;
  float passed = 0.5F;
  for (Index i = 0; std::ssize(rows) < count; i = (i + 1) % std::ssize(weights)) {
    passed += weights[i];
    rows.insert(rows.end(), std::min(static_cast<Index>(passed), count - std::ssize(rows)), i);
    passed -= std::floor(passed);
  }
  return rows;
}

}  // namespace

void BucketShare::store(Archive& archive) { archive(bucket, share); }

float share_of(std::span<const BucketShare> point_masses, int bucket) {
  const auto found = std::ranges::find(point_masses, bucket, &BucketShare::bucket);
  return found == point_masses.end() ? 0 : found->share;
}

float total_share(std::span<const BucketShare> point_masses) {
  float total = 0;
  for (const BucketShare& mass : point_masses) total += mass.share;
  return std::min(total, 1.0F);
}

/// Appends a row of zeros, and fills it from the left.
class TableEncoder::Writer {
 public:
  Writer(Floats& out, int width) : out_(out), begin_(std::ssize(out)), next_(begin_) {
    out.resize(begin_ + width);
  }
  void put(std::initializer_list<float> values) {
    for (const float value : values) out_.at(next_++) = value;
  }
  void skip_to(int position) { next_ = begin_ + position; }

 private:
  Floats& out_;
  Index begin_;
  Index next_;
};

TableEncoder::TableEncoder(const DataSet& known, Random random) : learners_(known, random) {
  const Opinions& opinions = learners_.known();
  const Index rows = std::ssize(learners_.targets());
  const bool numeric = known.num_classes == 0;
  const std::vector<float>& weights = learners_.row_weights();
  float total = 0;
  for (Index i = 0; i < rows; ++i) {
    typical_variance_ += std::log1p(opinions.variance[i]) / static_cast<float>(rows);
    if (!numeric) continue;
    total += weights[i] * std::abs(learners_.targets()[i] - opinions.blend[0][i]);
    const double y = learners_.scale().units()(learners_.given_targets()[i]);
    buckets_.push_back(static_cast<int>(learners_.buckets().buckets->find(y)));
  }
  if (numeric) error_ = std::max(1.25F * total / static_cast<float>(rows), 2e-3F);
  for (Index i = 0; i < rows; ++i) {
    outcomes_.push_back(numeric ? number_outcome(i) : class_outcome(i));
    for (int k = 0; k < std::ssize(mean_outcome_.values); ++k) {
      mean_outcome_.values[k] += weights[i] * outcomes_[i].values[k] / static_cast<float>(rows);
    }
  }
  if (numeric) find_point_masses(learners_.given_targets());
  summarise();
  EncodedQueries context;
  for (const Index i : context_rows(weights)) describe(opinions, i, true, context);
  context_ = std::move(context.rows);
  squash(context_);
}

TableEncoder::Outcome TableEncoder::number_outcome(Index row) const {
  const Opinions& opinions = learners_.known();
  const auto error = [&](const Panel& fit) {
    return std::clamp((learners_.targets()[row] - fit[0][row]) / error_, -20.0F, 20.0F);
  };
  const float own = error(opinions.blend);
  Outcome outcome{{std::clamp(own, -4.0F, 4.0F), std::abs(own), std::sqrt(std::abs(own)),
                   buckets_[row] == learners_.buckets().lowest ? 1.0F : 0.0F,
                   buckets_[row] == learners_.buckets().highest ? 1.0F : 0.0F}};
  for (int k = 0; k < num_quick_fits; ++k) {
    outcome.values[Outcome::traits + k] = std::abs(error(opinions.fits[k])) - std::abs(own);
  }
  return outcome;
}

TableEncoder::Outcome TableEncoder::class_outcome(Index row) const {
  const Opinions& opinions = learners_.known();
  const auto label = static_cast<Index>(learners_.targets()[row]);
  const float loss = -opinions.blend[label][row];
  const float expected = entropy_of(opinions.blend, row);
  const float miss = 1 - std::exp(-loss);
  Outcome outcome{{loss - expected, loss, likeliest(opinions.blend, row) == label ? 1.0F : 0.0F,
                   expected, miss * miss}};
  for (int k = 0; k < num_quick_fits; ++k) {
    outcome.values[Outcome::traits + k] = -opinions.fits[k][label][row] - loss;
  }
  return outcome;
}

// What every row is told about the whole table.
void TableEncoder::summarise() {
  const auto rows = static_cast<float>(outcomes_.size());
  const auto columns = static_cast<float>(learners_.coder().useful_columns());
  const auto& mean = mean_outcome_.values;
  const bool numeric = learners_.num_classes() == 0;
  summary_ = {std::log(std::min(rows, 2000.0F) / 100), std::log((columns + 1) / 8),
              4 * std::sqrt(columns / std::min(rows, 2000.0F)) - 1, 10 / rows, typical_variance_};
  const float unit = numeric ? 1 : mean[log_loss] + 0.02F;
  for (int k = 0; k < num_quick_fits; ++k) {
    summary_.push_back(5 * learners_.weights()[k] - 0.7F);
    summary_.push_back(10 * mean[Outcome::traits + k] / unit);
  }
  if (!numeric) {
    float base = 0;
    for (const float share : learners_.shares()) base -= share * std::log(share);
    const float classes = std::min(static_cast<float>(learners_.num_classes()), 40.0F);
    summary_.insert(summary_.end(),
                    {std::log(unit) + 1, 10 * mean[surprise] / unit, base, std::log(classes / 2),
                     4 * (mean[log_loss] / base - 0.6F), 4 * (1 - mean[is_right]),
                     std::log(learners_.process().noise())});
    return;
  }
  // How much likelier the rows around make a target on a point mass than a bell curve of the
  // errors' size does.
  const std::vector<float>& borders = learners_.buckets().latent;
  const Index some = std::min(std::ssize(outcomes_), max_context_rows);
  float width = 0;
  float gain = 0;
  float on_masses = 1;
  for (Index i = 0; i < some; ++i) {
    const float own = std::min((borders[buckets_[i] + 1] - borders[buckets_[i]]) / error_, 4.0F);
    width += own / static_cast<float>(some);
    if (share_of(point_masses_, buckets_[i]) == 0) continue;
    gain +=
        std::log(share_of(point_masses_around(learners_.known(), i), buckets_[i]) / (0.25F * own));
    ++on_masses;
  }
  const auto end = [&](int trait) { return 3 * std::sqrt(std::max(mean[trait] - 1 / rows, 0.0F)); };
  summary_.insert(summary_.end(), {std::log(error_) + 1, 20 * (mean[root_error] - 0.76F),
                                   end(at_lowest), end(at_highest), std::log(width) + 3,
                                   gain / on_masses, 3 * total_share(point_masses_),
                                   std::log(learners_.process().noise() / (error_ * error_))});
}

void TableEncoder::find_point_masses(std::span<const double> targets) {
  std::map<double, std::pair<int, Index>> values;
  for (Index i = 0; i < std::ssize(targets); ++i) {
    auto& [bucket, count] = values[targets[i]];
    bucket = buckets_[i];
    ++count;
  }
  for (const auto& [bucket, count] : std::views::values(values)) {
    if (count < 3 || 50 * count < std::ssize(targets) || share_of(point_masses_, bucket) > 0)
      continue;
    const auto inside = static_cast<float>(std::ranges::count(buckets_, bucket));
    point_masses_.push_back({bucket, inside / static_cast<float>(targets.size())});
  }
}

// From the leaves, the branches and, so that none is 0, the whole table.
std::vector<BucketShare> TableEncoder::point_masses_around(const Opinions& opinions,
                                                           Index row) const {
  if (point_masses_.empty()) return {};
  std::vector<float> shares(learners_.buckets().latent.size());
  std::vector<WeightedRow> found;
  for (const auto reach : {&Forest::Place::leaf, &Forest::Place::branch}) {
    learners_.forest().neighbours(opinions.places, row, reach, found);
    for (const auto [other, weight] : found) shares[buckets_[other]] += weight;
  }
  std::vector<BucketShare> point_masses = point_masses_;
  for (auto& [bucket, share] : point_masses) share = 0.49F * shares[bucket] + 0.02F * share;
  return point_masses;
}

void TableEncoder::describe_number(const Opinions& opinions, Index row, Writer& features) const {
  const float blend = opinions.blend[0][row];
  const TargetBuckets& buckets = learners_.buckets();
  float disagreement = 0;
  for (int k = 0; k < num_quick_fits; ++k) {
    const float gap = (opinions.fits[k][0][row] - blend) / error_;
    disagreement += learners_.weights()[k] * gap * gap;
    features.put({2 * gap});
  }
  const auto above = std::ranges::upper_bound(
      std::span(buckets.latent).subspan(1, buckets.buckets->size() - 1), blend);
  features.put({blend, std::log(disagreement + 0.003F) + 2.5F,
                (blend - buckets.latent[buckets.lowest + 1]) / error_,
                (buckets.latent[buckets.highest] - blend) / error_,
                std::log(std::min((*above - *(above - 1)) / error_, 10.0F)) + 3,
                static_cast<float>(learners_.scale().bend())});
}

void TableEncoder::describe_classes(const Opinions& opinions, Index row, Writer& features) const {
  const Index top = likeliest(opinions.blend, row);
  const float odds = log_odds(opinions.blend[top][row]);
  float disagreement = 0;
  for (int k = 0; k < num_quick_fits; ++k) {
    const float gap = log_odds(opinions.fits[k][top][row]) - odds;
    disagreement += learners_.weights()[k] * gap * gap;
    features.put({2 * gap});
  }
  const float share = learners_.shares()[top];
  features.put({odds, std::log(disagreement + 0.003F) + 1.5F, 2 * entropy_of(opinions.blend, row),
                log_odds(std::log(share)),
                std::log(std::min(share * static_cast<float>(outcomes_.size()), 1000.0F) / 30)});
}

void TableEncoder::add_class_outputs(const Opinions& opinions, Index row,
                                     EncodedQueries& out) const {
  const auto rows = static_cast<float>(outcomes_.size());
  for (Index c = 0; c < opinions.blend.rows(); ++c) {
    const float blend = opinions.blend[c][row];
    const float share = learners_.shares()[c];
    Writer features(out.classes, class_features);
    Writer terms(out.corrections, corrections);
    float mean = 0;
    for (Index k = 0; k < std::ssize(opinions.fits); ++k)
      mean += learners_.weights()[k] * opinions.fits[k][c][row];
    for (int k = 0; k < num_quick_fits; ++k) {
      const float fit = opinions.fits[k][c][row];
      features.put({2 * (fit - blend), 8 * (std::exp(fit) - std::exp(blend)), fit + 1});
      terms.put({fit - blend});
    }
    const float lift = blend - std::log(share);
    features.put({log_odds(blend), 4 * std::exp(blend) - 2, 4 * (mean - blend), lift,
                  std::log(share) + 1, std::log(std::min(share * rows, 1000.0F) / 30),
                  2 / (share * (rows + 1) + 0.5F)});
    terms.put({mean - blend, blend / 2, lift / 2, 1});
    out.blend.push_back(blend);
  }
}

void TableEncoder::describe(const Opinions& opinions, Index row, bool shows_target,
                            EncodedQueries& out) const {
  const bool numeric = learners_.num_classes() == 0;
  Writer features(out.rows, row_features);
  for (const float value : summary_) features.put({value});
  const float variance = std::log1p(opinions.variance[row]);
  features.put({2 * variance, 4 * (variance - typical_variance_),
                4 * std::log1p(opinions.leverage[row]),
                std::log(opinions.nearest[row] + 1e-4F) / 2 + 2, 6 * opinions.missing[row],
                2 * opinions.outside[row], 3 * std::sqrt(opinions.hidden[row]) / error_});

  // How the fits did on the known rows nearby, against how they did on all.
  std::vector<WeightedRow> found;
  const auto survey = [&](Forest::Run Forest::Place::* reach, int count) {
    learners_.forest().neighbours(opinions.places, row, reach, found);
    Outcome near;
    for (const auto [other, weight] : found) {
      for (int k = 0; k < std::ssize(near.values); ++k)
        near.values[k] += weight * outcomes_[other].values[k];
    }
    for (int k = 0; k < count; ++k) features.put({4 * (near.values[k] - mean_outcome_.values[k])});
    return near.values[signed_error];
  };
  const float branch_error = survey(&Forest::Place::branch, Outcome::traits + num_quick_fits);
  const float leaf_error = survey(&Forest::Place::leaf, Outcome::traits);
  std::vector<BucketShare> shares;
  if (numeric) {
    describe_number(opinions, row, features);
    shares = point_masses_around(opinions, row);
    float square = 0;
    for (const auto [other, weight] : found) {
      square +=
          weight * std::pow(learners_.targets()[other] - opinions.fits[leaves_fit][0][row], 2.0F);
    }
    const float on_masses = total_share(shares);
    features.put({std::log(square / (error_ * error_) + 0.01F),
                  std::log((on_masses + 0.02F) / (1.02F - on_masses)) / 2 + 2});
  } else {
    describe_classes(opinions, row, features);
  }

  if (shows_target) {
    features.skip_to(target_features_at);
    features.put({2});
    for (const float value : outcomes_[row].values) features.put({2 * value});
    if (numeric) features.put({10 * share_of(shares, buckets_[row])});
  } else if (numeric) {
    const float blend = opinions.blend[0][row];
    Writer terms(out.corrections, corrections);
    // A poor fit lies far off, so that even a small multiple of its whole gap would do harm.
    for (int k = 0; k < num_quick_fits; ++k) {
      const float excess = std::max(mean_outcome_.values[Outcome::traits + k], 0.0F);
      terms.put({(opinions.fits[k][0][row] - blend) / (1 + 2 * excess)});
    }
    terms.put({error_ * branch_error, error_ * leaf_error, error_ * std::min(error_, 1.0F) * blend,
               error_});
    out.errors.push_back(std::sqrt(error_ * error_ + std::min(opinions.hidden[row], 2.0F)));
    out.blend.push_back(blend);
    out.point_masses.push_back(std::move(shares));
  } else {
    add_class_outputs(opinions, row, out);
  }
}

EncodedQueries TableEncoder::encode(const Opinions& opinions) const {
  EncodedQueries out;
  for (Index i = 0; i < opinions.blend.cols(); ++i) describe(opinions, i, false, out);
  squash(out.rows);
  squash(out.classes);
  return out;
}

void TableEncoder::Outcome::store(Archive& archive) { archive(values); }

void TableEncoder::store(Archive& archive, Index columns) {
  learners_.store(archive, columns);
  archive(error_, typical_variance_, buckets_, point_masses_, outcomes_, mean_outcome_, summary_,
          context_);
  const auto require = [&](bool holds) { archive.require(holds, "description of the known rows"); };
  const bool numeric = learners_.num_classes() == 0;
  const Index count = numeric ? learners_.buckets().buckets->size() : 0;
  require(error_ > 0 && outcomes_.size() == learners_.targets().size() &&
          buckets_.size() == (numeric ? outcomes_.size() : 0) &&
          summary_.size() == (numeric ? 27 : 26) && !context_.empty() &&
          context_.size() % row_features == 0 &&
          context_.size() <= max_context_rows * row_features);
  for (const int bucket : buckets_) require(bucket >= 0 && bucket < count);
  for (const BucketShare& mass : point_masses_) require(mass.bucket >= 0 && mass.bucket < count);
}

}  // namespace posterity
