#pragma once

#include "kernels/targets.h"
// Highway must follow the choice of targets.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "posterity/random.h"

namespace posterity {

/// Runs `check(random)` on every SIMD target of this machine, with the same random stream on each.
void on_every_target(auto check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    Random random(1);
    check(random);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace posterity
