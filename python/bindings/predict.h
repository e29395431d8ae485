#pragma once

#include <pybind11/pybind11.h>

namespace posterity::python {

/// Adds what PFNRegressor and PFNClassifier call.
void define_prediction(pybind11::module_& module);

}  // namespace posterity::python
