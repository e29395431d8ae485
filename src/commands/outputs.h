// The files and the standard output of one run, which succeed or fail together.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/table.h"

namespace posterity::cli {

using Writer = std::function<void(const TextSink&)>;

struct Output {
  std::string path;  ///< "-" for standard output.
  Writer writer;
};

/// Throws InputError, before any work is done, if an output cannot be created, is also an input,
/// or is named twice. `model` is an input too, unless it is the name of a shipped one.
void check_paths(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                 const std::string& model = "");

/// Writes the files, then standard output, and only then gives the files their names.
/// An error or a signal on the way leaves none of them. A closed pipe only ends what is sent to it.
void write_outputs(const std::vector<Output>& outputs);

}  // namespace posterity::cli
