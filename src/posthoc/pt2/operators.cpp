#include "posthoc/pt2/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "posterity/errors.h"

namespace posterity::posthoc::pt2 {
namespace {

// A file must not reach the disk, or operators that trust their arguments. Most of those are
// private; these are the private ones that exports use.
bool is_allowed(const std::string& name) {
  static const std::set<std::string> exported{"_adaptive_avg_pool2d",
                                              "_adaptive_avg_pool3d",
                                              "_assert_async",
                                              "_assert_scalar",
                                              "_local_scalar_dense",
                                              "_log_softmax",
                                              "_softmax",
                                              "_to_copy",
                                              "_unsafe_view",
                                              "_upsample_bilinear2d_aa",
                                              "_weight_norm",
                                              "_native_batch_norm_legit_no_training"};
  if (name.starts_with('_') && !name.starts_with("__")) return exported.contains(name);
  constexpr std::array refused{"from_file", "set_", "resize", "sparse", "mkldnn", "fbgemm"};
  return !name.ends_with("backward") &&
         std::ranges::none_of(refused, [&](const char* start) { return name.starts_with(start); });
}

const std::map<std::string, Arithmetic> arithmetic{
    {"_operator.add", [](double a, double b) { return a + b; }},
    {"_operator.sub", [](double a, double b) { return a - b; }},
    {"_operator.mul", [](double a, double b) { return a * b; }},
    {"_operator.truediv", [](double a, double b) { return a / b; }},
    {"_operator.floordiv", [](double a, double b) { return std::floor(a / b); }},
    {"_operator.mod", [](double a, double b) { return a - b * std::floor(a / b); }},
    {"_operator.pow", [](double a, double b) { return std::pow(a, b); }},
    {"_operator.neg", [](double a, double) { return -a; }},
    {"_operator.eq", [](double a, double b) -> double { return a == b; }},
    {"_operator.ne", [](double a, double b) -> double { return a != b; }},
    {"_operator.lt", [](double a, double b) -> double { return a < b; }},
    {"_operator.le", [](double a, double b) -> double { return a <= b; }},
    {"_operator.gt", [](double a, double b) -> double { return a > b; }},
    {"_operator.ge", [](double a, double b) -> double { return a >= b; }},
    {"math.trunc", [](double a, double) { return std::trunc(a); }},
    {"torch.sym_float", [](double a, double) { return a; }},
    {"torch.sym_max", [](double a, double b) { return std::max(a, b); }},
    {"torch.sym_min", [](double a, double b) { return std::min(a, b); }}};

}  // namespace

// "torch.ops.aten.add.Tensor" is the overload "Tensor" of "aten::add".
std::optional<c10::OperatorHandle> find_operator(const std::string& target) {
  constexpr std::string_view prefix = "torch.ops.aten.";
  const std::size_t dot = target.rfind('.');
  if (!target.starts_with(prefix) || dot < prefix.size()) return std::nullopt;
  const std::string name = target.substr(prefix.size(), dot - prefix.size());
  const std::string overload = target.substr(dot + 1);
  if (!is_allowed(name)) return std::nullopt;
  return c10::Dispatcher::singleton().findSchema(
      {"aten::" + name, overload == "default" ? "" : overload});
}

Arithmetic find_arithmetic(const std::string& target) {
  return arithmetic.contains(target) ? arithmetic.at(target) : nullptr;
}

void refuse_training(const c10::FunctionSchema& schema,
                     const std::map<std::string, const nlohmann::json*>& passed,
                     const std::vector<std::string>& stored) {
  const auto is = [&](const char* name, const char* kind, const nlohmann::json& value) {
    return passed.contains(name) && passed.at(name)->value(kind, nlohmann::json()) == value;
  };
  const bool drops =
      (is("train", "as_bool", true) && !is("p", "as_float", 0) && !is("dropout", "as_float", 0)) ||
      (passed.contains("dropout_p") && !is("dropout_p", "as_float", 0) &&
       !is("dropout_p", "as_int", 0)) ||
      (schema.name().starts_with("aten::rrelu") && is("training", "as_bool", true)) ||
      schema.name().starts_with("aten::bernoulli");
  bool writes = (is("training", "as_bool", true) || is("use_input_stats", "as_bool", true)) &&
                !is("running_mean", "as_none", true);
  for (const c10::Argument& declared : schema.arguments()) {
    if (!declared.alias_info() || !declared.alias_info()->isWrite()) continue;
    writes |= std::ranges::any_of(stored, [&](const std::string& name) {
      return is(declared.name().c_str(), "as_tensor", {{"name", name}});
    });
  }
  if (drops || writes) {
    throw InputError(
        fmt::format("{} {}, as in training mode. Call model.eval() before exporting", schema.name(),
                    drops ? "drops values at random" : "changes the network's own tensors"));
  }
}

}  // namespace posterity::posthoc::pt2
