// What the bindings of all methods share. The package's Python code turns a user's objects into the
// plain ones taken here.
#pragma once

#include <c10/core/InferenceMode.h>
#include <fmt/format.h>
#include <torch/csrc/utils/pybind.h>

#include "../bindings/gil.h"
#include "base/context.h"
#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc::python {

using namespace py::literals;

/// Held while C++ works. Autograd needs the GIL released, and must run even where the caller has
/// turned it off. Ctrl-C ends the work even if the network and the data never call Python.
struct Working {
  py::gil_scoped_release release = py::gil_scoped_release();  // Its constructor is explicit.
  c10::InferenceMode autograd{false};
  Context signals{std::nullopt, posterity::python::signal_poll()};
};
using Work = py::call_guard<Working>;

/// Keyword arguments, read with errors that name them.
class Keywords {
 public:
  explicit Keywords(py::dict values) : values_(std::move(values)) {}

  /// For a `std::optional`, `None` gives an empty one.
  template <class T>
  [[nodiscard]] T get(const char* name, std::string_view expected) const {
    try {
      return values_[name].cast<T>();
    } catch (const py::cast_error&) {
      throw InputError(fmt::format("{} must be {}, found {:.80}.", name, expected,
                                   std::string(py::repr(values_[name]))));
    }
  }
  [[nodiscard]] double number(const char* name) const { return get<double>(name, "a number"); }
  [[nodiscard]] std::optional<double> number_or_none(const char* name) const {
    return get<std::optional<double>>(name, "a number or None");
  }
  [[nodiscard]] std::int64_t integer(const char* name) const {
    return get<std::int64_t>(name, "an integer");
  }
  [[nodiscard]] bool flag(const char* name) const { return get<bool>(name, "True or False"); }
  template <class Enum>
  [[nodiscard]] Enum choice(const char* name) const {
    return from_word<Enum>(name, get<std::string>(name, "a string"));
  }
  template <class Enum>
  [[nodiscard]] std::optional<Enum> choice_or_none(const char* name) const {
    return values_[name].is_none() ? std::nullopt : std::optional(choice<Enum>(name));
  }

 private:
  py::dict values_;
};

/// Lets C++ hold an OnProgress, which pybind11 would otherwise pass as a Python function.
struct Listener {
  OnProgress call;
};

void bind_data(py::module_& module);
void bind_posterior(py::module_& module);
/// SparseGp and its options, FMGP, and networks from files.
void bind_sparse(py::module_& module);
/// MFVI and SNGP.
void bind_tuned(py::module_& module);
void bind_training(py::module_& module);
/// Laplace, ELLA and VaLLA.
void bind_laplace(py::module_& module);

}  // namespace posterity::posthoc::python
