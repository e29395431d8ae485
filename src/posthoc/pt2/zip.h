// The zip files that torch writes, whose records are stored without compression. libtorch's own
// reader checks no CRC, and unpacks whatever size a record claims.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace posterity::posthoc::pt2 {

/// The CRC-32 of zip.
[[nodiscard]] std::uint32_t crc32(std::string_view bytes);

/// It borrows the file's bytes. All throws InputError with the cause.
class Zip {
 public:
  explicit Zip(std::string_view file);

  /// Names leave out the folder that holds all records.
  [[nodiscard]] bool has(const std::string& name) const { return records_.contains(name); }
  /// A record's bytes, whose CRC is checked at the first call.
  [[nodiscard]] std::string_view read(const std::string& name);

 private:
  struct Record {
    std::string_view bytes;
    bool compressed = false;
    std::uint32_t unchecked_crc = 0;  ///< torch writes 0 if told to compute none.
  };

  std::map<std::string, Record> records_;
};

}  // namespace posterity::posthoc::pt2
