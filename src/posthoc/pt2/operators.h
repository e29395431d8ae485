// Which operators a graph from a file may call.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace posterity::posthoc::pt2 {

/// Nothing for one that libtorch lacks, or that a file must not reach.
[[nodiscard]] std::optional<c10::OperatorHandle> find_operator(const std::string& target);

/// Python's arithmetic on sizes, which float64 holds exactly.
using Arithmetic = double (*)(double, double);
/// Null for any other target.
[[nodiscard]] Arithmetic find_arithmetic(const std::string& target);

/// Throws InputError if a call with these arguments draws at random, or writes to one of the
/// `stored` tensors, as in training mode.
void refuse_training(const c10::FunctionSchema& schema,
                     const std::map<std::string, const nlohmann::json*>& passed,
                     const std::vector<std::string>& stored);

}  // namespace posterity::posthoc::pt2
