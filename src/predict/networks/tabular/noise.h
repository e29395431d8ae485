// What the known rows' errors show of the noise that the network misses.
#pragma once

#include <optional>

#include "predict/networks/tabular/network.h"

namespace posterity {

/// The network judges a row's noise by the rows near it in the forest, which are near in what moves
/// the mean. A level that only has more noise escapes it. So the size of the known rows' errors is
/// regressed on their inputs, and where that finds much more than usual, no answer may be narrower.
/// The regression draws a small level towards the rest, so a level that is clearly noisier is then
/// widened until its own known rows fit.
class NoiseLimits {
 public:
  NoiseLimits() = default;
  NoiseLimits(const TabularNetwork& network, const TableEncoder& table, const ContextCache& cache);

  void apply(const Opinions& opinions, EncodedQueries& queries) const;

  void store(Archive& archive, Index terms);

 private:
  /// The rows whose term of two values has the rarer.
  struct NoisyLevel {
    Index term = 0;
    float value = 0;
    float widening = 1;

    void store(Archive& archive);
  };

  /// `sizes` are the logarithms of these known rows' errors, centred.
  void regress(const BaseLearners& learners, std::span<const int> rows, const Panel& sizes);
  /// `misses` are their errors over their answers' deviations.
  void find_noisy_levels(const BaseLearners& learners, std::span<const int> rows,
                         const Panel& sizes, std::vector<float> misses);
  [[nodiscard]] float least_deviation(const Panel& terms, Index row) const;

  std::vector<NoisyLevel> levels_;
  std::vector<float> slopes_;  ///< Of the logarithm of the errors' size, in the first terms.
  float usual_deviation_ = 0;
  std::optional<float> upper_reach_;  ///< For a target whose warp acts as a logarithm.
};

}  // namespace posterity
