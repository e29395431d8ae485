// posterity_torch._native, with the types that carry networks and data into C++.
#include <pybind11/stl/filesystem.h>
#include <torch/csrc/Exceptions.h>

#include <system_error>

#include "../bindings/wording.h"
#include "bindings.h"

namespace posterity::posthoc::python {
namespace {

/// An object that can be copied and dropped without the GIL.
std::shared_ptr<py::object> shared(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

Inputs make_inputs(at::Tensor x, std::map<std::string, at::Tensor> extra, std::string key) {
  Inputs inputs(std::move(x));
  inputs.extra = std::move(extra);
  inputs.key = std::move(key);
  return inputs;
}

Network make_network(std::vector<std::string> parameter_names, std::vector<at::Tensor> parameters,
                     std::vector<std::string> buffer_names, std::vector<at::Tensor> buffers,
                     py::object forward) {
  return {std::move(parameter_names),
          std::move(buffer_names),
          {std::move(parameters), std::move(buffers)},
          [forward = shared(std::move(forward))](const Inputs& inputs, const Weights& weights,
                                                 Mode mode) {
            const py::gil_scoped_acquire gil;
            return (*forward)(inputs, weights.parameters, weights.buffers, mode == Mode::training)
                .cast<at::Tensor>();
          }};
}

/// `start()` gives an iterator of (Inputs, targets).
Batches make_batches(py::object start, std::int64_t count) {
  const auto open = [start = shared(std::move(start))]() -> Batches::Cursor {
    const py::gil_scoped_acquire gil;
    return [iterator = shared((*start)())]() -> std::optional<Batch> {
      const py::gil_scoped_acquire held;
      const auto item = py::reinterpret_steal<py::object>(PyIter_Next(iterator->ptr()));
      if (PyErr_Occurred() != nullptr) throw py::error_already_set();
      if (!item) return std::nullopt;
      auto [inputs, targets] = item.cast<std::pair<Inputs, at::Tensor>>();
      return Batch{std::move(inputs), std::move(targets)};
    };
  };
  return {open, count};
}

/// Runs Python's signal handlers, so that Ctrl-C ends the work, and then `show` unless it is None.
Listener make_listener(py::object show) {
  return {[show = shared(std::move(show))](const Progress& progress) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!show->is_none()) (*show)(progress.stage, progress.step, progress.steps, progress.loss);
  }};
}

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    py::set_error(py::module_::import("posterity").attr("InputError"),
                  error.diagnostic().text(posterity::python::as_parameter).c_str());
  } catch (const std::system_error& error) {
    py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), error.what()));
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const py::builtin_exception&) {
    throw;
  } catch (...) {
    torch::translate_exception_to_python(thrown);
  }
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<Inputs>(module, "Inputs")
      .def(py::init(&make_inputs))
      .def_readonly("x", &Inputs::x)
      .def_readonly("extra", &Inputs::extra)
      .def_readonly("key", &Inputs::key);
  py::class_<Network>(module, "Network").def(py::init(&make_network));
  py::class_<Batches>(module, "Batches")
      .def(py::init(&make_batches))
      .def_static("of", [](const Inputs& inputs, const at::Tensor& targets, std::int64_t size) {
        return batches_of(inputs, targets, size, /*shuffle=*/0);
      });
  py::class_<Listener>(module, "Listener").def(py::init(&make_listener));
  py::class_<Archive>(module, "Archive")
      .def(py::init<decltype(Archive::texts), decltype(Archive::tensors)>())
      .def_readonly("texts", &Archive::texts)
      .def_readonly("tensors", &Archive::tensors)
      .def("write", [](const Archive& archive,
                       const std::filesystem::path& path) { write_archive(path, archive); })
      .def_static("read", read_archive);
}

}  // namespace posterity::posthoc::python

PYBIND11_MODULE(_native, module) {
  using namespace posterity::posthoc::python;
  py::register_local_exception_translator(translate);
  bind_data(module);
  bind_posterior(module);
  bind_training(module);
  bind_sparse(module);
  bind_tuned(module);
  bind_laplace(module);
}
