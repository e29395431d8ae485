#pragma once

#include <pybind11/pybind11.h>

namespace posterity::python {

/// Adds the functions of posterity/suggest.h.
void define_suggest(pybind11::module_& module);

}  // namespace posterity::python
