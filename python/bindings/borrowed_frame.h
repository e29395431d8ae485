// A frame's columns as Python hands them over.
#pragma once

#include <pybind11/stl.h>

#include "arrays.h"
#include "frame.h"

namespace posterity::python {

/// Each column's name, with an array of numbers or a list of strings.
using Frame = std::vector<std::pair<std::string, py::object>>;

/// What `to_table` takes. It must be made and destroyed with the GIL held.
class BorrowedFrame {
 public:
  explicit BorrowedFrame(const Frame& frame)
      : rows(static_cast<Index>(py::len(frame.at(0).second))) {
    for (const auto& [name, cells] : frame) {
      if (py::isinstance<py::array>(cells)) {
        const Array<double>& numbers = arrays_.emplace_back(cells);
        columns.push_back({name, std::span<const double>(numbers.data(), numbers.size())});
      } else {
        columns.push_back({name, cells.cast<std::vector<std::string>>()});
      }
    }
  }

  Index rows;
  std::vector<FrameColumn> columns;

 private:
  std::vector<Array<double>> arrays_;
};

}  // namespace posterity::python
