#include "posthoc/pt2/graph.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "posterity/errors.h"
#include "posthoc/pt2/file.h"
#include "posthoc/pt2/operators.h"

namespace posterity::posthoc::pt2 {

using c10::IValue;
using nlohmann::json;

/// The values of one run. The first is the network's input.
using Frame = std::vector<IValue>;
using Argument = std::function<IValue(const Frame&)>;

struct Node {
  std::string target;
  std::vector<Argument> arguments;
  std::function<void(std::vector<IValue>&)> call;  ///< Replaces the arguments by the results.
  std::vector<std::size_t> results;                ///< Where they go, with lists spread out.
  std::vector<std::size_t> last_uses;
  bool differentiated = true;  ///< False within the network's own no_grad.
};

namespace {

/// Operators that only check what the export saw.
const std::set<std::string> skipped{"torch.ops.aten._assert_tensor_metadata.default",
                                    "torch.ops.aten.sym_constrain_range.default",
                                    "torch.ops.aten.sym_constrain_range_for_size.default"};

/// Runs a graph of its own with gradients on or off. Its arguments are that switch, the graph, and
/// the graph's inputs.
constexpr std::string_view gradient_switch = "torch.ops.higher_order.wrap_with_set_grad_enabled";

const json& inner_graph(const json& node) {
  return node.at("inputs").at(1).at("arg").at("as_graph").at("graph");
}

Argument constant(IValue value) {
  return [value = std::move(value)](const Frame&) { return value; };
}

template <class Item>
Argument list_of(std::vector<Argument> items) {
  return [items = std::move(items)](const Frame& frame) {
    c10::List<Item> list;
    for (const Argument& item : items) list.push_back(item(frame).template to<Item>());
    return IValue(std::move(list));
  };
}

// JSON has no infinity, so the file spells it as text.
double number(const json& value) {
  if (value == "Infinity") return HUGE_VAL;
  if (value == "-Infinity") return -HUGE_VAL;
  return value == "NaN" ? NAN : value.get<double>();
}

// The kind and content of one of the file's unions, such as {"as_int": 3}.
std::pair<std::string, const json&> only_entry(const json& value) {
  if (!value.is_object() || value.size() != 1) throw InputError("its graph is malformed");
  return {value.begin().key(), value.front()};
}

// Of a tensor, or of a size.
std::string name_of(const json& value) {
  const auto [kind, content] = only_entry(value);
  return content.at(kind == "as_tensor" ? "name" : "as_name");
}

c10::TypePtr without_optional(const c10::TypePtr& type) {
  const auto optional = type->cast<c10::OptionalType>();
  return optional ? optional->getElementType() : type;
}

// The dispatcher passes an enumeration as a whole number, and operators index tables with it.
void check_enumeration(const c10::Argument& declared, const json& given) {
  static const std::map<c10::TypeKind, std::string> kinds{
      {c10::TypeKind::ScalarTypeType, "as_scalar_type"},
      {c10::TypeKind::LayoutType, "as_layout"},
      {c10::TypeKind::MemoryFormatType, "as_memory_format"}};
  const auto needed = kinds.find(without_optional(declared.real_type())->kind());
  if (needed == kinds.end() || given.contains(needed->second) || given.contains("as_none")) return;
  throw InputError(fmt::format("its graph gives the argument {} a value of the wrong kind",
                               in_quotes(declared.name())));
}

class Parser {
 public:
  Parser(const json& graph, const GraphInputs& inputs) : graph_(&graph), inputs_(inputs) {
    define(inputs.rows);
    for (const std::string& name : inputs.stored) define(name);
  }

  /// Adds the nodes of the graph, with those of its inner graphs in their places.
  void add_nodes(std::vector<Node>& nodes, bool differentiated = true) {
    for (const json& given : graph_->at("nodes")) {
      const std::string target = given.at("target");
      if (target == gradient_switch) {
        add_inner_nodes(given, nodes);
      } else if (!skipped.contains(target)) {
        nodes.emplace_back(node(given)).differentiated = differentiated;
      }
    }
  }

  Node node(const json& given) {
    Node node{.target = given.at("target")};
    if (find_arithmetic(node.target) != nullptr) {
      read_arithmetic(given, node);
    } else {
      read_call(given, *find_operator(node.target), node);
    }
    for (const json& output : given.at("outputs")) {
      const auto [kind, content] = only_entry(output);
      if (kind == "as_tensors") {
        for (const json& item : content) node.results.push_back(define(item.at("name")));
      } else {
        node.results.push_back(define(kind == "as_none" ? "" : name_of(output)));
      }
    }
    ++position_;
    return node;
  }

  Argument item(const json& given, const c10::TypePtr& type = c10::AnyType::get()) {
    const auto [kind, content] = only_entry(given);
    return item(kind, content, type);
  }

  /// For each value, the position of the last node that needs it.
  [[nodiscard]] const std::vector<std::size_t>& last_use() const { return last_use_; }

 private:
  std::size_t define(const std::string& name) {
    last_use_.push_back(position_);
    return slots_[name] = last_use_.size() - 1;
  }

  std::size_t slot_of(const json& value) const {
    const std::string name = name_of(value);
    if (slots_.contains(name)) return slots_.at(name);
    throw InputError(fmt::format("its graph uses {} before making it", in_quotes(name)));
  }

  // no_grad around a part of a network freezes that part. Around its end, it is a mere saving.
  void add_inner_nodes(const json& given, std::vector<Node>& nodes) {
    const json& inner = inner_graph(given);
    const json& outputs = given.at("outputs");
    const bool differentiated = given.at("inputs").at(0).at("arg").at("as_bool").get<bool>() ||
                                std::ranges::count(outputs, graph_->at("outputs").at(0)) > 0;
    std::map<std::string, std::size_t> outer;
    for (std::size_t i = 0; i < inner.at("inputs").size(); ++i) {
      outer[name_of(inner.at("inputs").at(i))] = slot_of(given.at("inputs").at(i + 2).at("arg"));
    }
    slots_.swap(outer);
    const json* graph = std::exchange(graph_, &inner);
    add_nodes(nodes, differentiated);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs.at(i).contains("as_none")) continue;
      outer[name_of(outputs.at(i))] = slot_of(inner.at("outputs").at(i));
    }
    graph_ = graph;
    slots_.swap(outer);
  }

  Argument named(const std::string& name) {
    if (!slots_.contains(name)) {
      throw InputError(fmt::format("its graph uses {} before making it", in_quotes(name)));
    }
    last_use_[slots_[name]] = position_;
    return [slot = slots_[name]](const Frame& frame) { return frame[slot]; };
  }

  Argument list(const std::string& kind, const json& content, const c10::ListType& type) {
    const c10::TypePtr& element = type.getElementType();
    std::vector<Argument> items;
    for (const json& each : content) {
      items.push_back(item(kind.substr(0, kind.size() - 1), each, element));
    }
    if (element->kind() == c10::TypeKind::TensorType) return list_of<at::Tensor>(items);
    if (element->kind() == c10::TypeKind::FloatType) return list_of<double>(items);
    if (element->kind() == c10::TypeKind::BoolType) return list_of<bool>(items);
    if (element->cast<c10::OptionalType>()) return list_of<std::optional<at::Tensor>>(items);
    return list_of<std::int64_t>(items);
  }

  Argument plain(const std::string& kind, const json& content) {
    if (kind == "as_tensor") return named(content.at("name"));
    if (kind == "as_name") return named(content);
    if (kind == "as_int") return constant(whole_number(content));
    if (kind == "as_float") return constant(number(content));
    if (kind == "as_bool") return constant(content.get<bool>());
    if (kind == "as_string") return constant(content.get<std::string>());
    if (kind == "as_scalar_type") return constant(scalar_type(content));
    if (kind == "as_layout" && content == strided_layout) return constant(at::kStrided);
    if (kind == "as_memory_format") {
      using enum at::MemoryFormat;
      constexpr std::array formats{Contiguous, ChannelsLast, ChannelsLast3d, Preserve};
      return constant(formats[whole_number(content, 1, formats.size()) - 1]);
    }
    // Wherever the graph was exported, it runs where its input is.
    if (kind == "as_device") return [](const Frame& f) { return IValue(f[0].toTensor().device()); };
    throw InputError(fmt::format("its graph has an argument of the kind {}, which is not supported",
                                 in_quotes(kind)));
  }

  Argument item(const std::string& kind, const json& content, const c10::TypePtr& declared) {
    if (kind == "as_none") return constant({});
    const c10::TypePtr type = without_optional(declared);
    if (const auto listed = type->cast<c10::ListType>()) {
      if (content.is_array()) return list(kind, content, *listed);
      return list(kind + "s", json::array({content}), *listed);
    }
    if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") return item(content, type);
    Argument value = plain(kind, content);
    if (type->kind() == c10::TypeKind::FloatType) {
      return [value](const Frame& f) { return IValue(value(f).toScalar().toDouble()); };
    }
    if (type->kind() == c10::TypeKind::TensorType && kind != "as_tensor") {
      return [value](const Frame& f) {
        return IValue(at::native::wrapped_scalar_tensor(value(f).toScalar()));
      };
    }
    return value;
  }

  void read_arithmetic(const json& given, Node& node) {
    for (const json& input : given.at("inputs")) node.arguments.push_back(item(input.at("arg")));
    if (node.arguments.empty() || node.arguments.size() > 2) {
      throw InputError(
          fmt::format("its operator {} needs one or two arguments", in_quotes(node.target)));
    }
    node.call = [apply = find_arithmetic(node.target),
                 kind = only_entry(given.at("outputs").at(0)).first](std::vector<IValue>& stack) {
      const c10::Scalar result =
          apply(stack.at(0).toScalar().toDouble(), stack.back().toScalar().toDouble());
      stack = {kind == "as_sym_int"    ? IValue(result.toLong())
               : kind == "as_sym_bool" ? IValue(result.toBool())
                                       : IValue(result.toDouble())};
    };
  }

  void read_call(const json& given, const c10::OperatorHandle& handle, Node& node) {
    std::map<std::string, const json*> passed;
    for (const json& input : given.at("inputs")) passed[input.at("name")] = &input.at("arg");
    refuse_training(handle.schema(), passed, inputs_.stored);
    std::size_t used = 0;
    for (const c10::Argument& declared : handle.schema().arguments()) {
      if (passed.contains(declared.name())) {
        check_enumeration(declared, *passed[declared.name()]);
        node.arguments.push_back(item(*passed[declared.name()], declared.type()));
        ++used;
      } else if (declared.default_value()) {
        node.arguments.push_back(constant(*declared.default_value()));
      }
    }
    if (used != passed.size() || node.arguments.size() != handle.schema().arguments().size()) {
      throw InputError(fmt::format("it calls {} with other arguments than this libtorch takes",
                                   printable(node.target)));
    }
    if (inputs_.fixed_rows) free_the_rows(handle.schema().name(), passed, node);
    node.call = [handle](std::vector<IValue>& stack) { handle.callBoxed(stack); };
  }

  // x.view(x.size(0), -1) is exported with the example's number of rows written out.
  void free_the_rows(const std::string& name, const std::map<std::string, const json*>& passed,
                     Node& node) const {
    const bool reshapes =
        name == "aten::view" || name == "aten::reshape" || name == "aten::_unsafe_view";
    if (!reshapes && name != "aten::expand") return;
    const json fixed{{"as_int", *inputs_.fixed_rows}};
    const std::string source = passed.at("self")->at("as_tensor").at("name");
    const json& sizes = graph_->at("tensor_values").at(source).at("sizes");
    if (reshapes && (sizes.empty() || sizes[0] != fixed)) return;
    node.arguments[1] = [shape = node.arguments[1], source = node.arguments[0], reshapes,
                         rows = *inputs_.fixed_rows](const Frame& frame) {
      IValue value = shape(frame);
      if (value.isIntList() && !value.toIntList().empty() && value.toIntList().get(0) == rows) {
        value.toIntList().set(0, (reshapes ? source(frame) : frame[0]).toTensor().size(0));
      }
      return value;
    };
  }

  const json* graph_;
  const GraphInputs& inputs_;
  std::map<std::string, std::size_t> slots_;
  std::vector<std::size_t> last_use_;
  std::size_t position_ = 0;
};

void find_lacking_operators(const json& graph, std::set<std::string>& lacking) {
  for (const json& node : graph.at("nodes")) {
    const std::string target = node.at("target");
    if (target == gradient_switch) {
      find_lacking_operators(inner_graph(node), lacking);
    } else if (!skipped.contains(target) && find_arithmetic(target) == nullptr &&
               !find_operator(target)) {
      lacking.insert(printable(target));
    }
  }
}

void refuse_lacking_operators(const json& graph) {
  std::set<std::string> lacking;
  find_lacking_operators(graph, lacking);
  if (!lacking.empty()) {
    throw InputError(
        fmt::format("it uses {}, which Posterity cannot run from a file. In Python, "
                    "posterity.posthoc takes the live network",
                    fmt::join(lacking, ", ")));
  }
}

void run_node(const Node& node, Frame& frame) {
  std::vector<IValue> stack;
  stack.reserve(node.arguments.size());
  for (const Argument& argument : node.arguments) stack.push_back(argument(frame));
  const c10::AutoGradMode mode(c10::GradMode::is_enabled() && node.differentiated);
  node.call(stack);
  std::vector<IValue> results;
  for (IValue& result : stack) {
    if (result.isTensorList()) {
      for (const at::Tensor& tensor : result.toTensorVector()) results.emplace_back(tensor);
    } else {
      results.push_back(std::move(result));
    }
  }
  TORCH_CHECK(results.size() >= node.results.size(), "it gave too few results");
  for (std::size_t i = 0; i < node.results.size(); ++i) frame[node.results[i]] = results[i];
  for (const std::size_t slot : node.last_uses) frame[slot] = IValue();
}

// Whatever an operator refuses, the fault lies with the graph or its input.
template <class Work>
auto blaming(std::string_view step, const Work& work) {
  const auto failure = [&](std::string_view cause) {
    return InputError(
        fmt::format("The network failed in {}: {}", printable(step), printable(cause, 300)));
  };
  try {
    return work();
  } catch (const InputError&) {
    throw;
  } catch (const c10::Error& error) {
    throw failure(error.what_without_backtrace());
  } catch (const std::logic_error& error) {
    throw failure(error.what());
  } catch (const std::runtime_error& error) {
    throw failure(error.what());
  }
}

}  // namespace

struct Graph::Body {
  std::vector<Node> nodes;
  Argument output;
  std::size_t slots = 0;
};

Graph::Graph(const json& graph, const GraphInputs& inputs) {
  refuse_lacking_operators(graph);
  auto body = std::make_shared<Body>();
  Parser parser(graph, inputs);
  parser.add_nodes(body->nodes);
  body->output = parser.item(graph.at("outputs").at(0), c10::TensorType::get());
  body->slots = parser.last_use().size();
  for (std::size_t slot = 1; slot < body->slots; ++slot) {
    const std::size_t last = parser.last_use()[slot];
    if (last < body->nodes.size()) body->nodes[last].last_uses.push_back(slot);
  }
  body_ = std::move(body);
}

at::Tensor Graph::run(const at::Tensor& rows, const std::vector<at::Tensor>& stored) const {
  Frame frame{rows.clone()};  // The graph may work in place.
  frame.insert(frame.end(), stored.begin(), stored.end());
  frame.resize(body_->slots);
  for (const Node& node : body_->nodes) blaming(node.target, [&] { run_node(node, frame); });
  return blaming("its output", [&] { return body_->output(frame).toTensor(); });
}

}  // namespace posterity::posthoc::pt2
