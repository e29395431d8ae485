#include "streams.h"

#include <pybind11/stl.h>

#include "arrays.h"
#include "gil.h"
#include "io/arrow/stream.h"
#include "io/parquet/packed.h"
#include "table/limits.h"

namespace posterity::python {
namespace {

/// The capsule still owns the stream, and releases it.
std::vector<Column> columns_in(const py::capsule& capsule, const std::string& source) {
  void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw py::error_already_set();
  return without_gil([&] { return columns_of(*static_cast<ArrowArrayStream*>(stream), source); });
}

py::list stream_columns(const py::capsule& capsule) {
  py::list frame;
  for (const Column& column : columns_in(capsule, "X")) {
    frame.append(py::make_tuple(column.name, static_cast<int>(column.type), to_array(column.values),
                                column.levels));
  }
  return frame;
}

}  // namespace

void bind_streams(py::module_& module) {
  module.def("stream_columns", &stream_columns);
  module.def("pack_stream", [](const py::capsule& capsule) {
    return py::bytes(pack_columns(columns_in(capsule, "")));
  });
  module.def("check_table_size", &check_table_size);
}

}  // namespace posterity::python
