// The files and the standard output of one run, which succeed or fail together.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/destinations.h"
#include "posterity/table.h"

namespace posterity::cli {

using Writer = std::function<void(const TextSink&)>;

struct Output {
  std::string path;  ///< "-" for standard output.
  Writer writer;
};

/// `printable` for a text of any length, whose line feeds and tabs stay.
[[nodiscard]] std::string printable_lines(std::string_view text);

/// Throws InputError, before any work is done, if an output cannot be created, is also an input,
/// is named twice, or holds another kind of file. `model` is an input too, unless it is the name of
/// a shipped one.
void check_paths(const std::vector<std::string>& inputs, const std::vector<Destination>& outputs,
                 const std::string& model = "");

/// Writes the files, then standard output, and only then gives the files their names.
/// An error or a signal on the way leaves none of them. A closed pipe only ends what is sent to it.
/// A terminal gets no character that would control it.
void write_outputs(const std::vector<Output>& outputs);

}  // namespace posterity::cli
