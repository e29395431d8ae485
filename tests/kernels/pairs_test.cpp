#include "kernels/pairs.h"

#include <Eigen/Cholesky>
#include <cmath>

#include "kernels/every_target.h"
#include "mixture/em.h"

namespace posterity {
namespace {

constexpr Index slot_count = 11;

/// Slots from a fraction of a row to thousands, whose columns are correlated and differ in scale.
std::vector<Slot> draw_slots(const SlotPrior& prior, Random& random) {
  std::vector<Slot> slots(slot_count);
  for (double size = 0.3; Slot& slot : slots) {
    Moments& moments = slot.moments;
    moments.size = size;
    Point x;
    for (int term = 0; term < 3; ++term) {
      for (int j = 0; j < prior.dims; ++j) x[j] = (1 + j) * random.normal();
      add_outer(moments.scatter.data(), prior.dims, x.data(), size / 3);
    }
    for (int j = 0; j < prior.dims; ++j) moments.mean[j] = 4 * random.normal();
    predict(prior, moments, slot.student);
    size *= 2.5;
  }
  return slots;
}

Eigen::MatrixXd scale_of(const Slot& slot, int dims) {
  Eigen::MatrixXd scale(dims, dims);
  for (int i = 0; i < dims; ++i) {
    for (int j = 0; j < dims; ++j) scale(i, j) = slot.student.scale[mirrored(i, j)];
  }
  return scale;
}

/// Calls `check(a, b, first)` for each pair, where `first` starts the block that holds b.
void for_pairs(const auto& check) {
  for (Index a = 0; a < slot_count; ++a) {
    for (Index b = a + 1; b < slot_count; ++b) check(a, b, b - (b - a - 1) % row_block);
  }
}

TEST(PairKernels, AUnionsEvidenceIsThatOfItsCombinedMoments) {
  on_every_target([](Random& random) {
    for (const int dims : {0, 1, 2, 5, 12}) {
      for (int kind = 0; kind < 3; ++kind) {
        SlotPrior prior = initial_prior(kind == 0 ? Family::gaussian : Family::general, dims, 0.7);
        prior.any_scale = kind == 2;
        for (int j = 0; j < dims; ++j) prior.mean[j] = random.normal();
        const std::vector<Slot> slots = draw_slots(prior, random);
        const SlotColumns columns = side_by_side(slots, dims);
        for_pairs([&](Index a, Index b, Index first) {
          const Moments both = combine(slots[a].moments, slots[b].moments, dims);
          ASSERT_NEAR(union_evidence(columns, prior.view(), a, first)[b - first],
                      log_evidence(prior, both), 1e-8 * (both.size + 10))
              << dims << " dimensions, kind " << kind;
        });
      }
    }
  });
}

TEST(PairKernels, LinesEqualFishersDiscriminant) {
  on_every_target([](Random& random) {
    for (const int dims : {1, 2, 5, 12}) {
      const std::vector<Slot> slots = draw_slots(initial_prior(Family::general, dims, 0.7), random);
      const SlotColumns columns = side_by_side(slots, dims);
      for_pairs([&](Index a, Index b, Index first) {
        PairLines lines;
        draw_lines(columns, a, first, lines);
        const auto expect = [&](const PairValues& found, double value) {
          EXPECT_NEAR(found[b - first], value, 1e-7 * (1 + std::abs(value))) << dims;
        };
        const std::array scales{scale_of(slots[a], dims), scale_of(slots[b], dims)};
        const Eigen::MatrixXd average = (scales[0] + scales[1]) / 2;
        Eigen::VectorXd gap(dims);
        for (int j = 0; j < dims; ++j) gap[j] = slots[b].student.mean[j] - slots[a].student.mean[j];
        const Eigen::VectorXd direction = average.llt().solve(gap);
        for (int j = 0; j < dims; ++j) expect(lines.direction[j], direction[j]);
        expect(lines.length, gap.dot(direction));
        expect(lines.log_det, 2 * average.llt().matrixLLT().diagonal().array().log().sum());
        expect(lines.distance, gap.norm());
        expect(lines.plain_separation, gap.squaredNorm() / std::sqrt(gap.dot(average * gap)));
        expect(lines.column_separation,
               (gap.array().abs() / average.diagonal().array().sqrt()).maxCoeff());
        for (const int side : {0, 1}) {
          expect(lines.spreads[side], std::sqrt(direction.dot(scales[side] * direction)));
          expect(lines.remoteness[side], gap.dot(scales[1 - side].llt().solve(gap)));
        }
      });
    }
  });
}

}  // namespace
}  // namespace posterity
