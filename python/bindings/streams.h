// Arrow's C stream, as Python hands it over.
#pragma once

#include <pybind11/pybind11.h>

namespace posterity::python {

void bind_streams(pybind11::module_& module);

}  // namespace posterity::python
