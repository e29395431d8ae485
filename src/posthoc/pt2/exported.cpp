#include "posterity/posthoc/exported.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/rand.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/stored.h"
#include "base/text.h"
#include "posthoc/pt2/file.h"
#include "posthoc/pt2/graph.h"

namespace posterity::posthoc {
namespace {

using nlohmann::json;

/// Where the graph finds one of its stored tensors.
struct Place {
  bool is_parameter = false;
  std::size_t index = 0;
};

// Sorts the graph's inputs into the network's input, parameters and buffers. Tied names count once.
struct Signature {
  pt2::GraphInputs inputs;
  std::vector<Place> places;
  Network network;

  Signature(const pt2::Contents& contents, at::Device device) {
    const json& signature = contents.model.at("graph_module").at("signature");
    const json& outputs = signature.at("output_specs");
    if (outputs.size() != 1 || !outputs.at(0).contains("user_output")) {
      throw InputError(
          fmt::format("its graph has {}; expected one, of a network in evaluation mode",
                      counted(std::ssize(outputs), "output")));
    }
    std::map<const void*, Place> seen;
    for (const json& spec : signature.at("input_specs")) {
      for (const auto& [kind, entry] : spec.items()) {
        if (kind == "constant_input") continue;
        if (kind == "user_input") {
          if (!inputs.rows.empty()) throw InputError("its graph has several inputs; expected one");
          inputs.rows = entry.at("arg").at("as_tensor").at("name");
          continue;
        }
        const std::string name = entry.at(kind + "_name");
        if (!contents.tensors.contains(name)) {
          throw InputError(fmt::format("it lacks the tensor {}", in_quotes(name)));
        }
        const at::Tensor& tensor = contents.tensors.at(name);
        const auto [place, is_new] = seen.try_emplace(tensor.unsafeGetTensorImpl());
        if (is_new) place->second = add(name, tensor, kind == "parameter", device);
        inputs.stored.push_back(entry.at("arg").at("name"));
        places.push_back(place->second);
      }
    }
  }

  Place add(const std::string& name, const at::Tensor& tensor, bool is_parameter,
            at::Device device) {
    auto& tensors = is_parameter ? network.weights.parameters : network.weights.buffers;
    (is_parameter ? network.parameter_names : network.buffer_names).push_back(name);
    tensors.push_back(
        tensor.detach().to(device).requires_grad_(is_parameter && tensor.requires_grad()));
    return {is_parameter, tensors.size() - 1};
  }
};

void check_shape(const Inputs& inputs, const std::vector<std::int64_t>& row_shape) {
  const at::IntArrayRef given = inputs.x.sizes().slice(1);
  const auto matches = [](std::int64_t size, std::int64_t wanted) {
    return wanted < 0 || size == wanted;
  };
  if (!inputs.extra.empty()) throw InputError("An exported network takes one tensor.");
  if (!std::ranges::equal(given, row_shape, matches)) {
    throw InputError(fmt::format("The network takes rows of shape [{}], and these are [{}].",
                                 fmt::join(row_shape, ", "), fmt::join(given, ", ")));
  }
}

constexpr double max_probe_cells = 5e7;

// On the export's own number of rows the graph runs as it was written. With those rows reversed
// and two more added, each must get the same answer. A huge example is not tried.
bool takes_any_number_of_rows(const ExportedNetwork& exported, std::int64_t rows,
                              at::Device device) {
  const c10::NoGradGuard no_gradients;
  std::vector<std::int64_t> shape{rows};
  double cells = static_cast<double>(rows);
  for (const std::int64_t size : exported.row_shape) {
    cells *= static_cast<double>(shape.emplace_back(size < 0 ? 32 : size));
  }
  if (cells > max_probe_cells) return false;
  shape[0] += 2;
  const at::Tensor probe =
      at::rand(shape, at::detail::createCPUGenerator(0)).mul(2).to(device, exported.input_type);
  const auto answer = [&](const at::Tensor& x) {
    return exported.network.forward(x, exported.network.weights, Mode::evaluation).to(at::kDouble);
  };
  const at::Tensor expected = answer(probe.slice(0, 0, rows));
  try {
    const at::Tensor found = answer(probe.flip(0));
    if (found.dim() == 0 || found.size(0) != rows + 2) return false;
    const at::Tensor same_rows = found.flip(0).slice(0, 0, rows);
    const double scale = expected.nan_to_num(0, 0, 0).abs().max().item<double>();
    return same_rows.numel() == expected.numel() &&
           same_rows.reshape_as(expected).allclose(expected, 0, 1e-3 * scale, /*equal_nan=*/true);
  } catch (const InputError&) {
    return false;
  }
}

ExportedNetwork read(std::string_view bytes, at::Device device) {
  const pt2::Contents contents = pt2::read_contents(bytes);
  Signature signature(contents, device);
  const json& graph = contents.model.at("graph_module").at("graph");
  const json& input = graph.at("tensor_values").at(signature.inputs.rows);
  ExportedNetwork exported{signature.network, {}, pt2::scalar_type(input.at("dtype"))};
  const json& sizes = input.at("sizes");
  if (sizes.at(0).contains("as_int"))
    signature.inputs.fixed_rows = whole_number(sizes[0]["as_int"], 1);
  for (std::size_t d = 1; d < sizes.size(); ++d) {
    exported.row_shape.push_back(
        sizes.at(d).contains("as_int") ? whole_number(sizes[d]["as_int"], 1) : -1);
  }
  exported.network.forward = [graph = pt2::Graph(graph, signature.inputs),
                              places = signature.places, row_shape = exported.row_shape,
                              type = exported.input_type](const Inputs& inputs,
                                                          const Weights& weights, Mode) {
    check_shape(inputs, row_shape);
    std::vector<at::Tensor> stored;
    stored.reserve(places.size());
    for (const auto& [is_parameter, index] : places) {
      stored.push_back((is_parameter ? weights.parameters : weights.buffers).at(index));
    }
    return graph.run(inputs.x.to(type), stored);
  };
  if (const auto rows = signature.inputs.fixed_rows;
      rows && !takes_any_number_of_rows(exported, *rows, device)) {
    throw InputError(
        fmt::format("it takes only batches of {}. Export it from an example of two rows or more, "
                    "with dynamic_shapes=({{0: torch.export.Dim.DYNAMIC}},)",
                    counted(*rows, "row")));
  }
  return exported;
}

}  // namespace

ExportedNetwork read_exported(const std::filesystem::path& path, at::Device device) {
  const auto damaged = [&](std::string_view cause) {
    return InputError(
        fmt::format("{}: the file is damaged ({}).", path.string(), printable(cause, 160)));
  };
  const std::string bytes = read_marked_file(path, max_tensor_file_bytes, zip_mark);
  try {
    return read(bytes, device);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}.", path.string(), error.what()));
  } catch (const c10::Error& error) {
    throw damaged(error.what_without_backtrace());
  } catch (const json::exception& error) {
    throw damaged(error.what());
  }
}

}  // namespace posterity::posthoc
