#include <gtest/gtest.h>

#include <cmath>

#include "base/tensor_bytes.h"
#include "posterity/several_targets.h"

namespace posterity {
namespace {

// The checksum is made anew, so that each change reaches the reader's own checks.
TEST(StoredSeveralTargets, AnAlteredFitIsRefusedOrStillDraws) {
  Random random(1);
  JointData known{Matrix(30, 1), Matrix(30, 2)};
  for (Index i = 0; i < 30; ++i) {
    known.targets(i, 0) = known.inputs(i, 0) = random.normal();
    known.targets(i, 1) = static_cast<double>(random.below(3));
  }
  const std::string bytes = JointPredictor(known).to_bytes();
  TensorBytesFile file = decode_tensor_bytes(bytes);
  file.metadata.erase("checksum");
  const std::string whole(file.tensors.at("fit").bytes);
  int refused = 0;
  for (int trial = 0; trial < 600; ++trial) {
    // All but the networks' weights lies near the start.
    std::string altered = whole;
    altered[random.below(2500)] = static_cast<char>(random.bits());
    file.tensors.at("fit").bytes = altered;
    try {
      const JointPredictor fit = JointPredictor::from_bytes(encode_tensor_bytes(file), "bytes");
      EXPECT_EQ(fit.sample({known.inputs.data(), 1, 1}, 30, Random(2)).cols(), 2);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
  EXPECT_LT(refused, 550);
}

}  // namespace
}  // namespace posterity
