#pragma once

#include <pybind11/pybind11.h>

namespace posterity::python {

/// Adds what PFNRegressor calls for several targets.
void define_several_targets(pybind11::module_& module);

}  // namespace posterity::python
