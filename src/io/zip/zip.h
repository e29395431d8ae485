// Zip files in memory, by libzip. Workbooks and exported networks are both such files.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace posterity {

struct ZipRecord {
  std::string name;
  std::uint64_t index = 0;
  std::uint64_t size = 0;  ///< Unpacked. No more than this is ever read.
  bool is_compressed = false;
  bool has_checksum = false;  ///< torch writes 0 if told to compute none.
};

/// It borrows the file's bytes. All throws InputError with a cause, for the caller to name the
/// file.
class ZipReader {
 public:
  explicit ZipReader(std::string_view file);

  [[nodiscard]] const std::map<std::string, ZipRecord>& records() const { return records_; }
  /// Throws if there is none of that name.
  [[nodiscard]] const ZipRecord& record(const std::string& name) const;

  /// Hands a record to `sink` piece by piece, and then checks its CRC.
  void read(const std::string& name, const std::function<void(std::string_view)>& sink) const;
  [[nodiscard]] std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::map<std::string, ZipRecord> records_;
};

/// A zip file of these names and contents. The same records always give the same bytes.
[[nodiscard]] std::string zip_of(const std::vector<std::pair<std::string, std::string>>& records,
                                 bool compresses);

}  // namespace posterity
