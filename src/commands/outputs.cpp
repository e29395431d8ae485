#include "commands/outputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <list>
#include <system_error>

#include "base/files.h"
#include "base/signals.h"
#include "base/text.h"
#include "io/files/formats.h"
#include "nn/model_file.h"

namespace posterity::cli {
namespace {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

bool is_terminal(const std::string& path) {
  if (path == "-") return isatty(STDOUT_FILENO) != 0;
  if (std::error_code unknown; !std::filesystem::is_character_file(path, unknown)) return false;
  const int device = open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  const bool is = isatty(device) != 0;
  close(device);
  return is;
}

// A reader that leaves early, such as `head`, must not cost the user their other files.
void send(const Output& output, const TextSink& sink) {
  const TextSink filter = [&](std::string_view text) { sink(printable_lines(text)); };
  try {
    output.writer(is_terminal(output.path) ? filter : sink);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
  }
}

}  // namespace

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\n\t", start), text.size());
    shown += printable(text.substr(start, end - start), std::ssize(text));
    shown += text.substr(end, 1);
    start = end + 1;
  }
  return shown;
}

void check_paths(const std::vector<std::string>& inputs, const std::vector<Destination>& outputs,
                 const std::string& model) {
  std::vector<std::filesystem::path> read(inputs.begin(), inputs.end());
  std::vector<std::filesystem::path> written(outputs.size());
  std::ranges::transform(outputs, written.begin(), &Destination::path);
  if (std::ranges::count(read, "-") > 1) throw InputError("only one input can be \"-\".");
  if (std::ranges::count(written, "-") > 1) {
    throw InputError("standard output can take only one of --json, --output, --report and --save.");
  }
  if (std::ranges::count(read, "") + std::ranges::count(written, "") > 0) {
    throw InputError("expected the name of a file, found \"\".");
  }
  if (!model.empty() && shipped_model(model).empty()) read.emplace_back(model);
  if (std::ranges::count(written, "-") == 0) written.emplace_back("-");  // For the summary.
  check_writable(written, std::move(read));
  for (const auto& [path, kind] : outputs) {
    if (path == "-") continue;
    if (kind == FileKind::table) check_table_name(path);
    check_replaceable(path, kind);
  }
}

void write_outputs(const std::vector<Output>& outputs) {
  std::list<AtomicFile> files;
  const auto finish_last = [&] {
    if (!files.empty()) files.back().finish();
  };
  for (const Output& output : outputs) {
    if (output.path == "-") continue;
    finish_last();
    AtomicFile& file = files.emplace_back(output.path);
    send(output, [&](std::string_view text) { file.write(text); });
  }
  // What is printed is worked out while the disk is busy, but shown only once that has succeeded.
  for (const Output& output : outputs) {
    if (output.path == "-")
      send(output, [&](std::string_view text) { finish_last(), print(text); });
  }
  finish_last();
  const SignalDelay all_or_none;
  for (AtomicFile& file : files) file.commit();
}

}  // namespace posterity::cli
