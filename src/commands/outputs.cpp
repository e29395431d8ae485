#include "commands/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <list>
#include <system_error>

#include "base/files.h"
#include "base/signals.h"

namespace posterity::cli {
namespace {

namespace fs = std::filesystem;

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

// A reader that leaves early, such as `head`, must not cost the user their other files.
void send(const Writer& writer, const TextSink& sink) {
  try {
    writer(sink);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
  }
}

bool is_same_file(const std::string& a, const std::string& b) {
  if (a == "-" || b == "-") return false;
  std::error_code unknown;
  if (fs::exists(a, unknown)) return fs::is_regular_file(a) && fs::equivalent(a, b, unknown);
  return fs::weakly_canonical(fs::absolute(a), unknown) ==
         fs::weakly_canonical(fs::absolute(b), unknown);
}

}  // namespace

void check_paths(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  if (std::ranges::count(inputs, "-") > 1) throw InputError("only one input can be \"-\".");
  if (std::ranges::count(outputs, "-") > 1) {
    throw InputError("standard output can take only one of --json, --output, --report and --save.");
  }
  if (std::ranges::count(inputs, "") + std::ranges::count(outputs, "") > 0) {
    throw InputError("expected the name of a file, found \"\".");
  }
  std::vector<std::string> taken = inputs;
  for (const std::string& path : outputs) {
    if (path == "-") continue;
    // Opening a pipe just to try it would end its reader.
    std::error_code unknown;
    if (!fs::is_other(fs::status(path, unknown))) const AtomicFile trial(path);
    for (const std::string& other : taken) {
      if (!is_same_file(path, other)) continue;
      throw InputError(
          fmt::format("{} is already read or written by this command. Choose another name.", path));
    }
    taken.push_back(path);
  }
}

void write_outputs(const std::vector<Output>& outputs) {
  std::list<AtomicFile> files;
  for (const Output& output : outputs) {
    if (output.path == "-") continue;
    AtomicFile& file = files.emplace_back(output.path);
    send(output.writer, [&](std::string_view text) { file.write(text); });
    file.finish();
  }
  for (const Output& output : outputs) {
    if (output.path == "-") send(output.writer, print);
  }
  const SignalDelay all_or_none;
  for (AtomicFile& file : files) file.commit();
}

}  // namespace posterity::cli
