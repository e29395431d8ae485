#include "io/parquet/parquet.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/text.h"
#include "io/column_builder.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): POSIX puts it in no header.

namespace posterity {
namespace {

/// A file without a name. Unlike a pipe, it lets neither side wait for the other.
class Scratch {
 public:
  Scratch() {
    if (!file_) fail();
  }

  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }

  void fill(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
      if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file_.get()) != 1) fail();
    }
    if (std::fflush(file_.get()) != 0 || lseek(descriptor(), 0, SEEK_SET) != 0) fail();
  }

  [[nodiscard]] std::string contents() const {
    std::string bytes(std::max<off_t>(lseek(descriptor(), 0, SEEK_END), 0), '\0');
    for (std::size_t at = 0; at < bytes.size();) {
      const ssize_t got =
          pread(descriptor(), &bytes[at], bytes.size() - at, static_cast<off_t>(at));
      if (got <= 0) fail();
      at += got;
    }
    return bytes;
  }

 private:
  [[noreturn]] static void fail() {
    throw std::system_error(errno, std::generic_category(), "cannot use a temporary file");
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
};

std::string parquet_program() {
  constexpr const char* name = "posterity-parquet";
  std::error_code unknown;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", unknown).replace_filename(name);
  return !unknown && std::filesystem::exists(beside, unknown) ? beside.string() : name;
}

std::string run_parquet_program(std::string verb, std::initializer_list<std::string_view> input,
                                const std::string& source) {
  std::array<Scratch, 3> streams;
  streams[STDIN_FILENO].fill(input);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int s = 0; s < 3; ++s)
    posix_spawn_file_actions_adddup2(&actions, streams[s].descriptor(), s);
  std::string program = parquet_program();
  const std::array<char*, 3> arguments{program.data(), verb.data(), nullptr};
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw InputError(
        Diagnostic("no_parquet",
                   "Parquet files need the program posterity-parquet, which was not found.",
                   {.source = source})
            .advise("It is built where CMake finds Arrow's libparquet, and comes with the Python "
                    "package."));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  // A process that ignores SIGCHLD learns no status.
  std::string output = streams[STDOUT_FILENO].contents();
  if (status == 0 && (verb == "check" || !output.empty())) return output;

  std::string cause = streams[STDERR_FILENO].contents();
  cause = printable(cause.substr(0, cause.find_last_not_of('\n') + 1), 400);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 2) {
    throw InputError(Diagnostic("bad_parquet", cause, {.source = source}));
  }
  throw std::runtime_error(fmt::format(
      "{}: posterity-parquet failed: {}", source,
      WIFSIGNALED(status) ? fmt::format("signal {} ended it.", WTERMSIG(status)) : cause));
}

}  // namespace

void check_parquet_program(const std::string& source) { run_parquet_program("check", {}, source); }

std::vector<Column> parquet_columns(std::string_view file, const std::string& source) {
  const std::string packed = run_parquet_program("read", {file}, source);
  std::string_view rest = packed;
  std::vector<Column> columns;
  for (PackedColumn& each : unpack_columns(rest)) columns.push_back(std::move(each.column));
  return columns;
}

std::string parquet_of(std::span<const PackedColumn> columns, std::string_view origin) {
  return run_parquet_program("write", {pack_columns(columns), origin}, "the Parquet output");
}

std::string narrowest_type(const Column& column) {
  const auto are_multiples_of = [&](double step) {
    return std::ranges::all_of(column.values, [step](double value) {
      return std::isnan(value) || (std::abs(value) <= 0x1p53 && std::fmod(value, step) == 0);
    });
  };
  if (column.type == ColumnType::number) return are_multiples_of(1) ? "integer" : "number";
  if (column.type == ColumnType::time) return are_multiples_of(86'400) ? "date" : "time";
  if (column.type == ColumnType::text) return "text";
  return is_boolean(column) ? "boolean" : "category";
}

}  // namespace posterity
