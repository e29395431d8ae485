#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace posterity {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;
inline constexpr std::size_t gibibyte = std::size_t{1} << 30U;

/// The bytes of a file, or of standard input for "-". Throws InputError if it cannot be read or has
/// more than `max_bytes`: at once for a regular file, and for a pipe or a device when that many
/// have come. `watch` sees each piece as it arrives, and may throw to refuse the rest.
[[nodiscard]] std::string read_file(const std::filesystem::path& path, std::size_t max_bytes,
                                    const std::function<void(std::string_view)>& watch = {});

/// What every file of a format holds near its start.
struct FileMark {
  std::size_t at;
  std::string_view text;
};

/// As `read_file`, but gives only the start of a file without the mark. That is enough for the
/// format's reader to refuse it, however long it is.
[[nodiscard]] std::string read_marked_file(const std::filesystem::path& path, std::size_t max_bytes,
                                           FileMark mark);

/// What messages call an input: its path, or "standard input" for "-".
[[nodiscard]] std::string input_name(const std::filesystem::path& path);

/// Throws InputError, naming `source`, if `bytes` is above `max_bytes`.
void check_file_size(std::string_view source, std::size_t bytes, std::size_t max_bytes);

/// A file that appears whole or not at all. Until `commit` its bytes have no name, so that not even
/// a killed process leaves them behind; where the file system cannot do that, they lie in a hidden
/// neighbour that ends in .partial. A pipe, a device and /dev/stdout are written directly.
class AtomicFile {
 public:
  enum class Hiding : std::uint8_t { nameless, neighbour };

  /// Throws InputError if the file cannot be created, or is there and may not be written.
  explicit AtomicFile(const std::filesystem::path& path, Hiding hiding = Hiding::nameless);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // These throw std::system_error, as for a full disk.

  void write(std::string_view bytes);
  /// Waits until the disk has the bytes. After it, `commit` is quick and can hardly fail.
  void finish();
  void commit();

 private:
  struct Flush;

  void await_flush();
  void open_temporary(Hiding hiding);
  void take_temporary_name(const std::function<bool(const char*)>& create);
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::string temporary_;  ///< Empty while the bytes have no name.
  int descriptor_ = -1;
  std::size_t unflushed_ = 0;
  std::unique_ptr<Flush> flush_;
  bool is_direct_ = false;
  bool is_finished_ = false;
};

/// Writes `bytes` through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Whether `path` is a link to standard output, as /dev/stdout is.
[[nodiscard]] bool is_standard_output(const std::filesystem::path& path);

/// Whether it is a link to that or to standard error, and so is written to and never replaced.
[[nodiscard]] bool is_standard_stream(const std::filesystem::path& path);

/// Throws InputError if an output cannot be created, is also an input, or is named twice. "-" is
/// standard input or standard output, and counts as the file that the shell has put there.
void check_writable(const std::vector<std::filesystem::path>& outputs,
                    std::vector<std::filesystem::path> inputs);

}  // namespace posterity
