#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace posterity {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;
inline constexpr std::size_t gibibyte = std::size_t{1} << 30U;

/// The bytes of a file, or of standard input for "-". Throws InputError if it cannot be read or has
/// more than `max_bytes`: at once for a regular file, and for a pipe or a device when that many
/// have come. `watch` sees each piece as it arrives, and may throw to refuse the rest.
[[nodiscard]] std::string read_file(const std::filesystem::path& path,
                                    std::size_t max_bytes = 16 * gibibyte,
                                    const std::function<void(std::string_view)>& watch = {});

/// What messages call an input: its path, or "standard input" for "-".
[[nodiscard]] std::string input_name(const std::filesystem::path& path);

/// Throws InputError, naming `source`, if `bytes` is above `max_bytes`.
void check_file_size(std::string_view source, std::size_t bytes, std::size_t max_bytes);

/// A file that appears whole or not at all. Until `commit` its bytes have no name, so that not even
/// a killed process leaves them behind; where the file system cannot do that, they lie in a hidden
/// neighbour that ends in .partial. A pipe, a device and /dev/stdout are written directly.
class AtomicFile {
 public:
  /// Throws InputError if the file cannot be created, or is there and may not be written.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // These throw std::system_error, as for a full disk.

  void write(std::string_view bytes);
  /// Waits until the disk has the bytes. After it, `commit` is quick and can hardly fail.
  void finish();
  void commit();

 private:
  void open_temporary();
  void take_temporary_name(const std::function<bool(const char*)>& create);
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::string temporary_;  ///< Empty while the bytes have no name.
  int descriptor_ = -1;
  bool is_direct_ = false;
  bool is_finished_ = false;
};

/// Writes `bytes` through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace posterity
