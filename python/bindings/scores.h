#pragma once

#include <pybind11/pybind11.h>

namespace posterity::python {

/// Adds the functions of posterity/scores.h.
void define_scores(pybind11::module_& module);

}  // namespace posterity::python
