// Working while other Python threads run, and while Ctrl-C still counts.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <functional>

#include "base/context.h"

namespace posterity::python {

namespace py = pybind11;

/// A `poll` that runs Python's signal handlers, so that Ctrl-C raises KeyboardInterrupt. It takes
/// the GIL only every 50 ms, because a busy Python thread keeps it waiting for 5 ms each time.
inline std::function<void()> signal_poll() {
  using Clock = std::chrono::steady_clock;
  return [last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(50)) return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    last = Clock::now();
  };
}

/// Ctrl-C ends the work.
template <class Work>
auto without_gil(const Work& work) {
  const Context context(std::nullopt, signal_poll());
  const py::gil_scoped_release release;
  return work();
}

}  // namespace posterity::python
