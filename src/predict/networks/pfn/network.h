// The prior-fitted network's forward pass. src/train/pfn_network.h is its twin for learning.
#pragma once

#include "predict/networks/pfn/basis.h"
#include "predict/networks/pfn/encoding.h"

namespace posterity {

/// A regression head's logits correct a bell curve, so that they need not learn where each bucket
/// lies. From a first guess (m, s), the least-squares layer's or else the known targets', and a
/// token's three outputs o, the bell has its centre at m + s o0, the width s exp(o1 / 2) and the
/// power 1 + exp(o2 + 2); the higher the power, the more normal its tails.
struct HeadUnits {
  static constexpr float correction = 0.1F;  ///< Scales the free logits.
  static constexpr float log_width = 0.5F;
  static constexpr float resting_power = 2;
  static constexpr float limit = 12;  ///< On what is exponentiated.
};

/// The known rows, read.
struct PfnContext {
  ContextSummary summary;
  ContextCache cache;
  BasisFit basis;
};

class PfnNetwork {
 public:
  PfnNetwork(PfnSettings settings, PfnScaling scaling, const ParameterSource& source,
             Arithmetic arithmetic = Arithmetic::float32);

  [[nodiscard]] const PfnSettings& settings() const { return settings_; }
  [[nodiscard]] const PfnScaling& scaling() const { return scaling_; }
  /// Buckets or classes, padded to a multiple of `width_block`.
  [[nodiscard]] int outputs() const { return outputs_; }

  [[nodiscard]] PfnContext read(MatrixView inputs, std::span<const double> targets,
                                const ReadContext& options = {}) const;
  /// Rows by `outputs`: the masses of buckets, up to a factor for each row, or the logits of
  /// classes.
  [[nodiscard]] Floats answer(const PfnContext& context, MatrixView queries) const;

 private:
  [[nodiscard]] Tokens embed(EncodedRows rows, const Floats& described) const;

  PfnSettings settings_;
  PfnScaling scaling_;
  int outputs_;
  Linear embed_;
  std::optional<BasisLayer> basis_;
  std::optional<Linear> embed_basis_;
  Transformer transformer_;
  Norm norm_;
  Linear head_;
  std::optional<Linear> bell_;
  BucketGrid grid_;
};

}  // namespace posterity
