#include "kernels/space.h"

#include <algorithm>
#include <cmath>

#include "kernels/every_target.h"

namespace posterity {
namespace {

/// Tables narrower and wider than a vector, whose cells fill no whole number of them.
void for_each_width(auto check) {
  on_every_target([&](Random& random) {
    for (const Index columns : {1, 3, 8, 21}) {
      Matrix cells(11, columns);
      std::generate_n(cells.data(), 11 * columns, [&] { return 3 * random.normal(); });
      check(cells, random);
    }
  });
}

std::span<double> all_cells(Matrix& cells) {
  return {cells.data(), static_cast<std::size_t>(cells.rows() * cells.cols())};
}

TEST(SpaceKernels, OneOddCellIsFoundWhereverItLies) {
  for_each_width([](Matrix& cells, Random&) {
    ASSERT_TRUE(all_within(all_cells(cells), 100));
    for (double& cell : all_cells(cells)) {
      cell = NAN;
      ASSERT_FALSE(all_within(all_cells(cells), HUGE_VAL));
      cell = -101;
      ASSERT_FALSE(all_within(all_cells(cells), 100));
      cell = 100;
    }
  });
}

TEST(SpaceKernels, EachCellIsStandardisedByItsOwnColumn) {
  for_each_width([](Matrix& cells, Random& random) {
    std::vector<ColumnUnits> units(cells.cols());
    for (ColumnUnits& column : units) column = {random.normal(), random.uniform(-2, -1)};
    cells(1, 0) = NAN;
    cells(2, 0) = 1e300;
    Matrix found = cells;
    standardise_cells(all_cells(found), units);
    ASSERT_TRUE(std::isnan(found(1, 0)));
    for (Index i = 2; i < cells.rows(); ++i) {
      for (Index j = 0; j < cells.cols(); ++j) {
        const double value = std::max((cells(i, j) - units[j].centre) / units[j].scale, -1e7);
        ASSERT_EQ(found(i, j), std::ldexp(std::nearbyint(std::ldexp(value, 26)), -26));
      }
    }
  });
}

TEST(SpaceKernels, WarpsEqualTheStandardLibrarysAsinh) {
  for_each_width([](Matrix& cells, Random& random) {
    std::vector<ColumnWarp> warps(cells.cols());
    for (ColumnWarp& warp : warps)
      warp = {random.normal(), random.uniform(1, 3), random.normal(), 0.7};
    if (cells.cols() > 1) warps[1].width = 0;
    for (ColumnWarp& warp : warps) warp.width *= cells.cols() == 8 ? 15 : 1;  // Hardly bent.
    cells(0, 0) = NAN;
    cells(1, 0) = -1e7;
    Matrix found = cells;
    warp_cells(all_cells(found), warps);
    ASSERT_TRUE(std::isnan(found(0, 0)));
    for (Index i = 1; i < cells.rows(); ++i) {
      for (Index j = 0; j < cells.cols(); ++j) {
        const auto [centre, width, offset, weight] = warps[j];
        const double x = cells(i, j);
        const double bent = width == 0 ? x : width * (std::asinh((x - centre) / width) - offset);
        ASSERT_NEAR(found(i, j), weight * bent, 1e-9);
      }
    }
  });
}

TEST(SpaceKernels, PositionsAndMissesEqualThePlainLoops) {
  for_each_width([](Matrix& cells, Random& random) {
    constexpr Index dims = 7;
    Matrix basis(dims, cells.cols());
    for (double& loading : all_cells(basis)) loading = random.normal();
    const Matrix mean(1, cells.cols(), 0.3);
    Matrix positions(dims, 16);
    project_rows(cells, mean.data(), basis, positions.data(), 16);
    for (Index k = 0; k < dims; ++k) {
      for (Index i = 0; i < cells.rows(); ++i) {
        double sum = 0;
        for (Index j = 0; j < cells.cols(); ++j) sum += (cells(i, j) - 0.3) * basis(k, j);
        ASSERT_NEAR(positions(k, i), sum, 1e-12);
      }
    }
    cells(3, 0) = cells(4, cells.cols() - 1) = NAN;
    std::vector<double> misses(cells.rows());
    measure_misses(cells, mean.data(), basis, positions.data(), 16, misses.data());
    for (Index i = 0; i < cells.rows(); ++i) {
      double most = 0;
      for (Index j = 0; j < cells.cols(); ++j) {
        double gap = cells(i, j) - 0.3;
        for (Index k = 0; k < dims; ++k) gap -= positions(k, i) * basis(k, j);
        most = std::fmax(most, std::abs(gap));
      }
      ASSERT_NEAR(misses[i], most, 1e-11);
    }
  });
}

TEST(SpaceKernels, FindEachBlockWithANearPoint) {
  on_every_target([](Random& random) {
    Matrix points(3, 80);
    for (double& cell : all_cells(points)) cell = random.normal();
    const auto square = [&](Index i) {
      return std::pow(std::hypot(points(0, i) - points(0, 9), points(1, i) - points(1, 9),
                                 points(2, i) - points(2, 9)),
                      2);
    };
    for (const double reach : {0.0, 0.5, 2.0, HUGE_VAL}) {
      for (Index first = 0; first < 80; first += 8) {
        Index near = first;
        while (near < 80 && square(near) > reach) ++near;
        std::array<double, 8> squares{};
        const Index block = next_near_block(points, 9, first, 80, reach, squares.data());
        ASSERT_EQ(block, near / 8 * 8);
        for (Index k = 0; block < 80 && k < 8; ++k)
          ASSERT_NEAR(squares[k], square(block + k), 1e-12);
      }
    }
  });
}

}  // namespace
}  // namespace posterity
