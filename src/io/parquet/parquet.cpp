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

/// A file without a name. Unlike a pipe, it lets neither side wait for the other.
class Scratch {
 public:
  Scratch() {
    if (!file_) fail();
  }

  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }

  void write(std::string_view bytes) {
    if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1) fail();
  }

  /// For reading from its start, here or in another process.
  std::FILE* rewind() {
    if (std::fflush(file_.get()) != 0 || std::fseek(file_.get(), 0, SEEK_SET) != 0 ||
        lseek(descriptor(), 0, SEEK_SET) != 0)
      fail();
    return file_.get();
  }

  [[nodiscard]] off_t size() const { return lseek(descriptor(), 0, SEEK_END); }

  void send(const TextSink& sink) const {
    std::string piece(std::size_t{1} << 20U, ' ');
    for (off_t at = 0, end = size(); at < end;) {
      const ssize_t got = pread(descriptor(), piece.data(), piece.size(), at);
      if (got <= 0) fail();
      sink(std::string_view(piece).substr(0, got));
      at += got;
    }
  }

  [[nodiscard]] std::string contents() const {
    std::string bytes;
    bytes.reserve(std::max<off_t>(size(), 0));
    send([&](std::string_view piece) { bytes += piece; });
    return bytes;
  }

 private:
  [[noreturn]] static void fail() {
    throw std::system_error(errno, std::generic_category(), "cannot use a temporary file");
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
};

namespace {

std::string parquet_program() {
  constexpr const char* name = "posterity-parquet";
  std::error_code unknown;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", unknown).replace_filename(name);
  return !unknown && std::filesystem::exists(beside, unknown) ? beside.string() : name;
}

/// `file` may be empty. Returns the program's output.
Scratch run_on_scratch(std::string verb, std::string file, Scratch input,
                       const std::string& source) {
  input.rewind();
  std::array<Scratch, 3> streams{std::move(input)};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int s = 0; s < 3; ++s)
    posix_spawn_file_actions_adddup2(&actions, streams[s].descriptor(), s);
  std::string program = parquet_program();
  const std::array<char*, 4> arguments{program.data(), verb.data(),
                                       file.empty() ? nullptr : file.data(), nullptr};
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
  if (status == 0 && (verb == "check" || verb == "split" || streams[STDOUT_FILENO].size() > 0))
    return std::move(streams[STDOUT_FILENO]);

  std::string cause = streams[STDERR_FILENO].contents();
  cause = printable(cause.substr(0, cause.find_last_not_of('\n') + 1), 400);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 2) {
    throw InputError(Diagnostic("bad_parquet", cause, {.source = source}));
  }
  throw std::runtime_error(fmt::format(
      "{}: posterity-parquet failed: {}", source,
      WIFSIGNALED(status) ? fmt::format("signal {} ended it.", WTERMSIG(status)) : cause));
}

std::string run_parquet_program(std::string verb, std::initializer_list<std::string_view> input,
                                const std::string& source) {
  Scratch bytes;
  for (const std::string_view part : input) bytes.write(part);
  return run_on_scratch(std::move(verb), "", std::move(bytes), source).contents();
}

std::vector<Column> without_types(std::vector<PackedColumn> packed) {
  std::vector<Column> columns;
  columns.reserve(packed.size());
  for (PackedColumn& each : packed) columns.push_back(std::move(each.column));
  return columns;
}

}  // namespace

ParquetBatches::ParquetBatches(const std::filesystem::path& path)
    : packed_(std::make_shared<Scratch>(
          run_on_scratch("split", std::filesystem::absolute(path), {}, path.string()))) {}

void ParquetBatches::for_each(const std::function<void(std::vector<Column>)>& visit) const {
  std::FILE* const file = packed_->rewind();
  for (auto batch = read_packed_columns(file); !batch.empty(); batch = read_packed_columns(file))
    visit(without_types(std::move(batch)));
}

void join_parquet(const std::filesystem::path& origin,
                  const std::function<void(const BatchSink&)>& produce, const TextSink& sink) {
  Scratch results;
  produce([&](std::span<const PackedColumn> columns) { results.write(pack_columns(columns)); });
  run_on_scratch("join", std::filesystem::absolute(origin), std::move(results),
                 "the Parquet output")
      .send(sink);
}

void check_parquet_program(const std::string& source) { run_parquet_program("check", {}, source); }

std::vector<Column> parquet_columns(std::string_view file, const std::string& source) {
  const std::string packed = run_parquet_program("read", {file}, source);
  std::string_view rest = packed;
  return without_types(unpack_columns(rest));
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
