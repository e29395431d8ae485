#include "kernels/space.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/space.cpp"
#include <hwy/foreach_target.h>

#include "kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;

/// Replaces each vector of cells by `change(cells, parameter)`, where `parameter(k)` gives the
/// member `members[k]` of each lane's column. Vectors run across the ends of rows, so a table of
/// three columns fills them as well as one of thousands.
template <class Column, std::size_t Count, class Change>
HWY_INLINE void change_cells(std::span<double> cells, std::span<const Column> columns,
                             const std::array<double Column::*, Count>& members,
                             const Change& change) {
  if (cells.empty()) return;
  const Index width = std::ssize(columns);
  const Index period = (most_lanes + width - 1) / width * width;
  const Index stride = period + most_lanes;
  std::vector<double> repeated(Count * stride);
  for (Index at = 0, j = 0; at < stride; ++at, j = j + 1 < width ? j + 1 : 0) {
    for (std::size_t k = 0; k < Count; ++k) repeated[k * stride + at] = columns[j].*members[k];
  }
  const double* const table = repeated.data();
  const Index whole = std::ssize(cells) / lanes() * lanes();
  std::array<double, most_lanes> rest{};
  std::copy(cells.begin() + whole, cells.end(), rest.begin());
  for (Index at = 0, j = 0; at <= whole; at += lanes()) {
    double* const place = at < whole ? cells.data() + at : rest.data();
    store(change(load(place), [&](Index k) HWY_ATTR { return load(table + k * stride + j); }),
          place);
    j += j + lanes() < period ? lanes() : lanes() - period;
  }
  std::copy_n(rest.begin(), std::ssize(cells) - whole, cells.begin() + whole);
}

/// To about 1e-11. Most columns of a long table are hardly bent, and then its series is enough.
HWY_INLINE Vec quick_asinh(Vec t) {
  const Vec square = hn::Mul(t, t);
  Vec series = all(-143.0 / 10240);
  for (const double term :
       {231.0 / 13312, -63.0 / 2816, 35.0 / 1152, -5.0 / 112, 3.0 / 40, -1.0 / 6, 1.0}) {
    series = hn::MulAdd(series, square, all(term));
  }
  series = hn::Mul(series, t);
  const auto is_near = hn::Lt(hn::Abs(t), all(0.25));
  if (hn::AllTrue(Tag(), is_near)) return series;
  const Vec grown = hn::Add(hn::Abs(t), hn::Sqrt(hn::Add(square, all(1))));
  return hn::IfThenElse(is_near, series, hn::CopySign(quick_log(Tag(), grown), t));
}

}  // namespace

bool all_within_simd(std::span<const double> cells, double limit) {
  const Index whole = std::ssize(cells) / lanes() * lanes();
  for (Index at = 0; at < whole; at += lanes()) {
    if (!hn::AllTrue(Tag(), hn::Le(hn::Abs(load(&cells[at])), all(limit)))) return false;
  }
  return std::ranges::all_of(cells.subspan(whole), [&](double x) { return std::abs(x) <= limit; });
}

void standardise_cells_simd(std::span<double> cells, std::span<const ColumnUnits> columns) {
  change_cells(cells, columns, std::array{&ColumnUnits::centre, &ColumnUnits::scale},
               [](Vec x, const auto& parameter) HWY_ATTR {
                 const Vec most = all(1e7);
                 const Vec shift = all(0x1.8p26);  // Sums near this are multiples of 2^-26.
                 x = hn::Div(hn::Sub(x, parameter(0)), parameter(1));
                 x = hn::IfThenElse(hn::Gt(hn::Abs(x), most), hn::CopySign(most, x), x);
                 return hn::Sub(hn::Add(x, shift), shift);
               });
}

void warp_cells_simd(std::span<double> cells, std::span<const ColumnWarp> columns) {
  change_cells(
      cells, columns,
      std::array{&ColumnWarp::centre, &ColumnWarp::width, &ColumnWarp::offset, &ColumnWarp::weight},
      [](Vec x, const auto& parameter) HWY_ATTR {
        const Vec width = parameter(1);
        const Vec t = hn::Div(hn::Sub(x, parameter(0)), width);
        const auto is_warped = hn::And(hn::Eq(x, x), hn::Gt(hn::Abs(width), all(0)));
        return hn::Mul(
            hn::IfThenElse(is_warped, hn::Mul(width, hn::Sub(quick_asinh(t), parameter(2))), x),
            parameter(3));
      });
}

void project_rows_simd(MatrixView rows, const double* mean, MatrixView basis, double* positions,
                       Index stride) {
  constexpr Index group = 6;  // Sums that stay in registers. The last dimension fills up a group.
  const Index whole = rows.cols() / lanes() * lanes();
  for (Index i = 0; i < rows.rows(); ++i) {
    const double* row = rows.row(i).data();
    for (Index first = 0; first < basis.rows(); first += group) {
      std::array<const double*, group> loadings;
      Vec sums[group];  // NOLINT(*-avoid-c-arrays)
      for (Index k = 0; k < group; ++k) {
        loadings[k] = basis.row(std::min(first + k, basis.rows() - 1)).data();
        sums[k] = all(0);
      }
      for (Index j = 0; j < whole; j += lanes()) {
        const Vec offset = hn::Sub(load(row + j), load(mean + j));
        for (Index k = 0; k < group; ++k)
          sums[k] = hn::MulAdd(offset, load(loadings[k] + j), sums[k]);
      }
      for (Index k = 0; k < group; ++k) {
        double sum = total(sums[k]);
        for (Index j = whole; j < rows.cols(); ++j) sum += (row[j] - mean[j]) * loadings[k][j];
        positions[std::min(first + k, basis.rows() - 1) * stride + i] = sum;
      }
    }
  }
}

void measure_misses_simd(MatrixView rows, const double* mean, MatrixView basis,
                         const double* positions, Index stride, double* misses) {
  const Index whole = rows.cols() / lanes() * lanes();
  for (Index i = 0; i < rows.rows(); ++i) {
    const double* row = rows.row(i).data();
    Vec most = all(0);
    for (Index j = 0; j < whole; j += lanes()) {
      Vec gap = hn::Sub(load(row + j), load(mean + j));
      for (Index k = 0; k < basis.rows(); ++k) {
        gap = hn::NegMulAdd(all(positions[k * stride + i]), load(&basis.row(k)[j]), gap);
      }
      most = hn::IfThenElse(hn::Gt(hn::Abs(gap), most), hn::Abs(gap), most);
    }
    misses[i] = hn::GetLane(hn::MaxOfLanes(Tag(), most));
    for (Index j = whole; j < rows.cols(); ++j) {
      double gap = row[j] - mean[j];
      for (Index k = 0; k < basis.rows(); ++k) gap -= positions[k * stride + i] * basis(k, j);
      misses[i] = std::max(misses[i], std::abs(gap));
    }
  }
}

Index next_near_block_simd(MatrixView points, Index centre, Index first, Index end, double reach,
                           double* squares) {
  for (; first < end; first += most_lanes) {
    Vec least = all(HUGE_VAL);
    for (Index lane = 0; lane < most_lanes; lane += lanes()) {
      Vec square = all(0);
      for (Index j = 0; j < points.rows(); ++j) {
        const Vec gap = hn::Sub(load(&points.row(j)[first + lane]), all(points(j, centre)));
        square = hn::MulAdd(gap, gap, square);
      }
      store(square, squares + lane);
      least = hn::Min(least, square);
    }
    if (!hn::AllFalse(Tag(), hn::Le(least, all(reach)))) break;
  }
  return first;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(all_within_simd);
HWY_EXPORT(standardise_cells_simd);
HWY_EXPORT(warp_cells_simd);
HWY_EXPORT(project_rows_simd);
HWY_EXPORT(measure_misses_simd);
HWY_EXPORT(next_near_block_simd);

bool all_within(std::span<const double> cells, double limit) {
  return HWY_DYNAMIC_DISPATCH(all_within_simd)(cells, limit);
}

void standardise_cells(std::span<double> cells, std::span<const ColumnUnits> columns) {
  HWY_DYNAMIC_DISPATCH(standardise_cells_simd)(cells, columns);
}

void warp_cells(std::span<double> cells, std::span<const ColumnWarp> columns) {
  HWY_DYNAMIC_DISPATCH(warp_cells_simd)(cells, columns);
}

void project_rows(MatrixView rows, const double* mean, MatrixView basis, double* positions,
                  Index stride) {
  HWY_DYNAMIC_DISPATCH(project_rows_simd)(rows, mean, basis, positions, stride);
}

void measure_misses(MatrixView rows, const double* mean, MatrixView basis, const double* positions,
                    Index stride, double* misses) {
  HWY_DYNAMIC_DISPATCH(measure_misses_simd)(rows, mean, basis, positions, stride, misses);
}

Index next_near_block(MatrixView points, Index centre, Index first, Index end, double reach,
                      double* squares) {
  return HWY_DYNAMIC_DISPATCH(next_near_block_simd)(points, centre, first, end, reach, squares);
}

}  // namespace posterity
#endif
