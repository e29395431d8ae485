#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "posterity/errors.h"

namespace posterity {
namespace {

namespace fs = std::filesystem;

std::string failure(std::string_view action, const fs::path& path) {
  return fmt::format("{}: cannot {} it: {}.", path.string(), action,
                     std::generic_category().message(errno));
}

}  // namespace

std::string read_file(const fs::path& path) {
  const bool is_stdin = path == "-";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
      is_stdin ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  std::FILE* file = is_stdin ? stdin : opened.get();
  if (file == nullptr) throw InputError(failure("read", path));

  std::string bytes;
  if (!is_stdin && fs::is_regular_file(path)) bytes.reserve(fs::file_size(path));
  std::array<char, 1U << 16U> buffer;
  while (std::feof(file) == 0) {
    bytes.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file));
    if (std::ferror(file) != 0) throw InputError(failure("read", path));
  }
  return bytes;
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  std::error_code unknown;
  const fs::file_status status = fs::status(path, unknown);
  if (fs::is_regular_file(status)) path_ = fs::canonical(path);
  if (fs::is_regular_file(status) || !fs::exists(status)) {
    temporary_ = fmt::format("{}.{}.partial", path_.string(), getpid());
  }
  const fs::path& target = temporary_.empty() ? path_ : temporary_;
  descriptor_ = open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw InputError(failure("write", path));
  if (fs::is_regular_file(status)) fs::permissions(temporary_, status.permissions(), unknown);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw std::runtime_error(failure("write", path_));
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (fsync(descriptor_) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    throw std::runtime_error(failure("write", path_));
  }
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace posterity
