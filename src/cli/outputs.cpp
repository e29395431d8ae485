#include "cli/outputs.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <list>
#include <system_error>

#include "base/files.h"

namespace posterity::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP};

// The temporary files that a signal must remove.
std::atomic<const std::vector<fs::path>*> unfinished = nullptr;

extern "C" void remove_unfinished_and_end(int signal) {
  if (const std::vector<fs::path>* paths = unfinished) {
    for (const fs::path& path : *paths) unlink(path.c_str());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

class RemoveOnSignal {
 public:
  explicit RemoveOnSignal(std::vector<fs::path> paths) : paths_(std::move(paths)) {
    unfinished = &paths_;
    for (const int signal : ending_signals) {
      // Under nohup a signal is ignored, and stays so.
      if (std::signal(signal, remove_unfinished_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
  }
  RemoveOnSignal(const RemoveOnSignal&) = delete;
  RemoveOnSignal& operator=(const RemoveOnSignal&) = delete;
  ~RemoveOnSignal() { unfinished = nullptr; }

 private:
  std::vector<fs::path> paths_;
};

void print(const Writer& writer) {
  try {
    writer([](std::string_view text) {
      if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() ||
          std::fflush(stdout) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
      }
    });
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
  std::vector<fs::path> temporaries;
  for (const Output& output : outputs) {
    if (output.path != "-") temporaries.push_back(files.emplace_back(output.path).temporary());
  }
  const RemoveOnSignal guard(std::move(temporaries));

  auto file = files.begin();
  for (const Output& output : outputs) {
    if (output.path == "-") continue;
    output.writer([&](std::string_view text) { file->write(text); });
    ++file;
  }
  for (const Output& output : outputs) {
    if (output.path == "-") print(output.writer);
  }
  for (AtomicFile& finished : files) finished.commit();
}

}  // namespace posterity::cli
