#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace posterity {

/// The bytes of a file, or of standard input for "-". Throws InputError if it cannot be read.
[[nodiscard]] std::string read_file(const std::filesystem::path& path);

/// A file that appears whole or not at all: bytes go to a temporary neighbour, which `commit`
/// renames. A path that is no regular file, such as /dev/stdout or a pipe, is written directly.
class AtomicFile {
 public:
  /// Throws InputError if the file cannot be created.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();
  /// Where the bytes lie until `commit`; empty for a path that is written directly.
  [[nodiscard]] const std::filesystem::path& temporary() const { return temporary_; }

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// Writes `bytes` through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace posterity
