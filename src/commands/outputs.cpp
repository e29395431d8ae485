#include "commands/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <list>
#include <system_error>

#include "base/files.h"
#include "base/signals.h"
#include "nn/model_file.h"

namespace posterity::cli {
namespace {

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

}  // namespace

void check_paths(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                 const std::string& model) {
  if (std::ranges::count(inputs, "-") > 1) throw InputError("only one input can be \"-\".");
  if (std::ranges::count(outputs, "-") > 1) {
    throw InputError("standard output can take only one of --json, --output, --report and --save.");
  }
  if (std::ranges::count(inputs, "") + std::ranges::count(outputs, "") > 0) {
    throw InputError("expected the name of a file, found \"\".");
  }
  const auto files = [](const std::vector<std::string>& paths) {
    std::vector<std::filesystem::path> found(paths.begin(), paths.end());
    std::erase(found, "-");
    return found;
  };
  std::vector<std::filesystem::path> read = files(inputs);
  if (!model.empty() && shipped_model(model).empty()) read.emplace_back(model);
  check_writable(files(outputs), std::move(read));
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
