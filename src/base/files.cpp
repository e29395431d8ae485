#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <system_error>
#include <utility>

#include "base/context.h"
#include "base/memory.h"
#include "base/signals.h"
#include "base/text.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

namespace fs = std::filesystem;

// Small enough to be still in the cache when it is watched.
constexpr std::size_t piece_bytes = 256U << 10U;
// Enough pieces to be worth the start of threads.
constexpr std::size_t shared_bytes = 16 * piece_bytes;

[[noreturn]] void refuse(std::string_view action, std::string_view name) {
  throw InputError(
      fmt::format("{}: cannot {} it: {}.", name, action, std::generic_category().message(errno)));
}

std::string size_text(std::size_t bytes) {
  if (bytes == 0 || bytes % mebibyte != 0) return counted(static_cast<Index>(bytes), "byte");
  return bytes % gibibyte == 0 ? fmt::format("{} GiB", bytes / gibibyte)
                               : fmt::format("{} MiB", bytes / mebibyte);
}

// Fills `bytes` from a regular file on several threads, since one copies more slowly than the rest
// of reading a table goes. If it returns false, the file's position has not moved.
bool read_together(std::FILE* file, std::span<char> bytes) {
  const off_t start = ftello(file);
  std::atomic<bool> is_whole = true;
  parallel_for(static_cast<Index>(bytes.size() / piece_bytes), [&](Index piece) {
    const auto at = static_cast<off_t>(piece * piece_bytes);
    if (pread(fileno(file), &bytes[at], piece_bytes, start + at) != piece_bytes) is_whole = false;
  });
  return is_whole && fseeko(file, static_cast<off_t>(bytes.size()), SEEK_CUR) == 0;
}

// The stream that a link such as /dev/stdout leads to. To replace its file would lose whatever else
// the shell sends there.
std::optional<int> linked_stream(const fs::path& path, const struct stat& target) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    if (fstat(stream, &status) == 0 && status.st_dev == target.st_dev &&
        status.st_ino == target.st_ino && fs::is_symlink(path)) {
      return stream;
    }
  }
  return std::nullopt;
}

std::string path_of_descriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

// Where writing to `path` leads. Its links form no loop, but the last may point to no file yet.
fs::path link_target(fs::path path) {
  for (std::error_code unknown; fs::is_symlink(path, unknown);) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

bool is_same_file(const fs::path& output, const fs::path& other) {
  std::error_code unknown;
  if (fs::exists(output, unknown)) {
    return fs::is_regular_file(output) && fs::equivalent(output, other, unknown);
  }
  return fs::weakly_canonical(fs::absolute(link_target(output)), unknown) ==
         fs::weakly_canonical(fs::absolute(other), unknown);
}

}  // namespace

std::string input_name(const fs::path& path) {
  return path == "-" ? "standard input" : path.string();
}

void check_file_size(std::string_view source, std::size_t bytes, std::size_t max_bytes) {
  if (bytes <= max_bytes) return;
  throw InputError(fmt::format("{} is larger than {}, which is the most that can be read.", source,
                               size_text(max_bytes)));
}

std::string read_file(const fs::path& path, std::size_t max_bytes,
                      const std::function<void(std::string_view)>& watch) {
  const std::string name = input_name(path);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  std::FILE* file = path == "-" ? stdin : opened.get();
  struct stat status{};
  if (file == nullptr || fstat(fileno(file), &status) != 0) refuse("read", name);
  const std::size_t stated = S_ISREG(status.st_mode) ? status.st_size : 0;
  check_file_size(name, stated, max_bytes);

  std::size_t total = 0;
  const auto append_piece = [&](std::string& bytes) {
    const std::size_t start = bytes.size();
    // The first piece stays short, so that a file of the wrong kind is refused at once.
    const bool is_long = start > 0 && start + shared_bytes <= stated && Context::threads() > 1;
    bytes.resize(std::min(start + (is_long ? shared_bytes : piece_bytes), bytes.capacity()));
    if (!is_long || !read_together(file, std::span(bytes).subspan(start))) {
      bytes.resize(start + std::fread(&bytes[start], 1, bytes.size() - start, file));
    }
    if (std::ferror(file) != 0) refuse("read", name);
    total += bytes.size() - start;
    check_file_size(name, total, max_bytes);
    if (watch) watch(std::string_view(bytes).substr(start));
  };
  try {
    // One byte beyond the stated size finds the end, and one beyond the limit finds the excess.
    std::string bytes;
    reserve_large(bytes, stated > 0 ? stated + 1 : piece_bytes);
    while (std::feof(file) == 0) {
      if (bytes.size() == bytes.capacity()) {
        std::string larger;
        reserve_large(larger, std::min(std::max(2 * total, piece_bytes), max_bytes) + 1);
        bytes = std::move(larger.append(bytes));
      }
      append_piece(bytes);
    }
    return bytes;
  } catch (const std::bad_alloc&) {
    // More memory would not help an input that is past a limit, so find out whether it is.
    std::string piece;
    for (piece.reserve(piece_bytes); std::feof(file) == 0; piece.clear()) append_piece(piece);
    throw;
  }
}

std::string read_marked_file(const fs::path& path, std::size_t max_bytes, FileMark mark) {
  struct Unmarked {
    std::string start;
  };
  try {
    return read_file(path, max_bytes, [&, is_first = true](std::string_view piece) mutable {
      if (std::exchange(is_first, false) &&
          !piece.substr(std::min(mark.at, piece.size())).starts_with(mark.text)) {
        throw Unmarked{std::string(piece)};
      }
    });
  } catch (const Unmarked& file) {
    return file.start;
  }
}

/// Waits for the disk on another thread, again and again while more is written.
struct AtomicFile::Flush {
  explicit Flush(int descriptor)
      : cause(std::async([this, descriptor] {
          while (is_behind.exchange(false)) {
            if (fsync(descriptor) != 0) return errno;
          }
          return 0;
        })) {}

  std::atomic<bool> is_behind = true;
  std::future<int> cause;  ///< An errno, or 0.
};

AtomicFile::AtomicFile(const fs::path& path, Hiding hiding) : path_(path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || !path.has_filename())) refuse("write", path.string());
  const std::optional<int> stream = exists ? linked_stream(path, old) : std::nullopt;
  is_direct_ = stream || (exists && !S_ISREG(old.st_mode));
  if (is_direct_) {
    descriptor_ =
        stream ? fcntl(*stream, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    path_ = link_target(path);
    open_temporary(hiding);
  }
  if (descriptor_ < 0) refuse("write", path.string());
  if (exists && !is_direct_) fchmod(descriptor_, old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  flush_.reset();
  close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  keep_on_signal(temporary_);
}

void AtomicFile::open_temporary([[maybe_unused]] Hiding hiding) {
#ifdef O_TMPFILE
  if (hiding == Hiding::nameless) {
    descriptor_ = open((path_.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    // Only through /proc can it be given a name later.
    if (descriptor_ >= 0 && access(path_of_descriptor(descriptor_).c_str(), F_OK) == 0) return;
    if (descriptor_ >= 0) close(descriptor_);
  }
#endif
  take_temporary_name([&](const char* name) {
    descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return descriptor_ >= 0;
  });
}

// Tries names until `create` succeeds, or fails for another reason than that the name is taken.
void AtomicFile::take_temporary_name(const std::function<bool(const char*)>& create) {
  const SignalDelay delay;
  for (int attempt = 0; temporary_.empty(); ++attempt) {
    std::string name =
        path_.parent_path() / fmt::format(".posterity.{}.{}.partial", getpid(), attempt);
    if (create(name.c_str())) {
      remove_on_signal(name);
      temporary_ = std::move(name);
    } else if (errno != EEXIST) {
      return;
    }
  }
}

void AtomicFile::fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), path_.string() + ": cannot write it");
}

void AtomicFile::write(std::string_view bytes) {
  unflushed_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
  // The disk works while the next pieces are made, which leaves `finish` little to wait for.
  if (flush_ && flush_->cause.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    flush_->is_behind = true;
    return;
  }
  if (is_direct_ || unflushed_ < 4 * mebibyte) return;
  await_flush();
  unflushed_ = 0;
  flush_ = std::make_unique<Flush>(descriptor_);
}

// The system reports a failed write only once, so every flush's result counts.
void AtomicFile::await_flush() {
  const int cause = flush_ ? std::exchange(flush_, nullptr)->cause.get() : 0;
  errno = cause;
  if (cause != 0) fail();
}

void AtomicFile::finish() {
  await_flush();
  if (!is_direct_ && !is_finished_ && fsync(descriptor_) != 0) fail();
  is_finished_ = true;
}

void AtomicFile::commit() {
  if (is_direct_) return;
  finish();
  const auto link_as = [&](const char* name) {
    return linkat(AT_FDCWD, path_of_descriptor(descriptor_).c_str(), AT_FDCWD, name,
                  AT_SYMLINK_FOLLOW) == 0;
  };
  if (temporary_.empty() && link_as(path_.c_str())) return;
  // Only a rename replaces an older file in one step.
  take_temporary_name(link_as);
  if (temporary_.empty() || std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  keep_on_signal(temporary_);
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

bool is_standard_output(const fs::path& path) {
  struct stat target{};
  return stat(path.c_str(), &target) == 0 && linked_stream(path, target) == STDOUT_FILENO;
}

bool is_standard_stream(const fs::path& path) {
  struct stat target{};
  return stat(path.c_str(), &target) == 0 && linked_stream(path, target);
}

void check_writable(const std::vector<fs::path>& outputs, std::vector<fs::path> inputs) {
  std::ranges::replace(inputs, fs::path("-"), fs::path("/dev/stdin"));
  for (const fs::path& output : outputs) {
    const fs::path path = output == "-" ? "/dev/stdout" : output;
    // Opening a pipe just to try it would end its reader.
    std::error_code unknown;
    if (output != "-" && !fs::is_other(fs::status(path, unknown))) const AtomicFile trial(path);
    if (std::ranges::any_of(inputs,
                            [&](const fs::path& other) { return is_same_file(path, other); })) {
      throw InputError(
          fmt::format("{} is already read or written by this command. Choose another name.",
                      output == "-" ? "the file that takes standard output" : path.string()));
    }
    inputs.push_back(fs::exists(path, unknown) ? path : link_target(path));
  }
}

}  // namespace posterity
