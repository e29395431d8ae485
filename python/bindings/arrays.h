// NumPy's arrays as core's matrices and vectors, and back.
#pragma once

#include <pybind11/numpy.h>

#include <memory>
#include <utility>
#include <vector>

#include "posterity/errors.h"
#include "posterity/matrix.h"

namespace posterity::python {

namespace py = pybind11;

/// As an argument, it borrows an array that already has this type and layout, and copies any other.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline MatrixView view_of(const Array<double>& array) {
  if (array.ndim() != 2) throw InputError("Expected an array of rows by columns.");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

/// The array takes over the matrix's memory.
inline py::array_t<double> to_array(Matrix matrix) {
  auto owned = std::make_unique<Matrix>(std::move(matrix));
  const py::capsule owner(owned.get(), [](void* body) { delete static_cast<Matrix*>(body); });
  const Matrix& kept = *owned.release();
  return py::array_t<double>({kept.rows(), kept.cols()}, kept.data(), owner);
}

}  // namespace posterity::python
