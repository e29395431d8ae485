// A frame's columns as Python hands them over.
#pragma once

#include <pybind11/stl.h>

#include "arrays.h"
#include "base/text.h"
#include "frame.h"
#include "gil.h"

namespace posterity::python {

/// Each column's name, with an array of numbers or a list of strings.
using Frame = std::vector<std::pair<std::string, py::object>>;

/// It must be made and destroyed with the GIL held.
class BorrowedFrame {
 public:
  explicit BorrowedFrame(const Frame& frame)
      : rows_(static_cast<Index>(py::len(frame.at(0).second))) {
    for (const auto& [name, cells] : frame) {
      if (py::isinstance<py::array>(cells)) {
        const Array<double>& numbers = arrays_.emplace_back(cells);
        columns_.push_back({name, std::span<const double>(numbers.data(), numbers.size())});
        continue;
      }
      try {
        columns_.push_back({name, cells.cast<std::vector<std::string>>()});
      } catch (const py::cast_error&) {
        throw InputError("X, column " + in_quotes(name) + ": found text that is not Unicode.");
      }
    }
  }

  /// This needs no GIL.
  [[nodiscard]] Table table(const ReadOptions& options) const {
    return to_table(columns_, rows_, options, signal_poll());
  }

 private:
  Index rows_;
  std::vector<FrameColumn> columns_;
  std::vector<Array<double>> arrays_;
};

}  // namespace posterity::python
