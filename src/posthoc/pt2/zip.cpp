#include "posthoc/pt2/zip.h"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include "base/text.h"
#include "posterity/errors.h"

namespace posterity::posthoc::pt2 {
namespace {

constexpr std::uint64_t max_records = 1'000'000;
/// A field of four bytes holds this if its value is among the zip64 extras.
constexpr std::uint64_t elsewhere = 0xFFFFFFFF;

/// Entry [k][b] is the remainder of byte b followed by k zeros, so eight bytes go in one step.
constexpr auto remainders = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t rest = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1U) ^ ((rest & 1U) * 0xEDB88320U);
      table[byte] = rest;
    }
  }
  return tables;
}();

[[noreturn]] void refuse() { throw InputError("the file is damaged or cut short"); }

std::string_view part(std::string_view bytes, std::uint64_t at, std::uint64_t size) {
  if (at > bytes.size() || size > bytes.size() - at) refuse();
  return bytes.substr(at, size);
}

/// A little-endian number of `width` bytes.
std::uint64_t field(std::string_view bytes, std::uint64_t at, std::size_t width) {
  std::uint64_t value = 0;
  std::memcpy(&value, part(bytes, at, width).data(), width);
  return value;
}

std::string_view header(std::string_view bytes, std::uint64_t at, std::string_view signature,
                        std::size_t size) {
  const std::string_view found = part(bytes, at, size);
  if (!found.starts_with(signature)) refuse();
  return found;
}

/// The central directory, which the end of the file points to.
std::string_view directory_of(std::string_view file) {
  const std::size_t at = file.rfind("PK\5\6");
  const std::string_view end = part(file, at, 22);
  if (at < 20 || !file.substr(at - 20).starts_with("PK\6\7")) {
    return part(file, field(end, 16, 4), field(end, 12, 4));
  }
  const std::string_view end64 = header(file, field(file, at - 12, 8), "PK\6\6", 56);
  return part(file, field(end64, 48, 8), field(end64, 40, 8));
}

std::string_view zip64_values(std::string_view extras) {
  while (extras.size() >= 4) {
    const std::string_view values = part(extras, 4, field(extras, 2, 2));
    if (field(extras, 0, 2) == 1) return values;
    extras.remove_prefix(4 + values.size());
  }
  return {};
}

}  // namespace

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t rest = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= rest;
    rest = 0;
#pragma GCC unroll 8
    for (unsigned k = 0; k < 8; ++k) rest ^= remainders[7 - k][(word >> (8 * k)) & 0xFFU];
  }
  for (const unsigned char byte : bytes) rest = (rest >> 8U) ^ remainders[0][(rest ^ byte) & 0xFFU];
  return ~rest;
}

Zip::Zip(std::string_view file) {
  std::uint64_t unclaimed = file.size();  // So records that overlap cannot multiply the work.
  for (std::string_view rest = directory_of(file); !rest.empty();) {
    const std::string_view entry = header(rest, 0, "PK\1\2", 46);
    const std::string_view name = part(rest, entry.size(), field(entry, 28, 2));
    const std::string_view extras = part(rest, entry.size() + name.size(), field(entry, 30, 2));
    const std::size_t comment = entry.size() + name.size() + extras.size();
    rest.remove_prefix(comment + part(rest, comment, field(entry, 32, 2)).size());

    std::array values{field(entry, 24, 4), field(entry, 20, 4), field(entry, 42, 4)};
    std::size_t taken = 0;
    for (std::uint64_t& value : values) {
      if (value == elsewhere) value = field(zip64_values(extras), 8 * taken++, 8);
    }
    const auto [unpacked_size, size, place] = values;
    const std::string_view local = header(file, place, "PK\3\4", 30);
    const Record record{
        part(file, place + local.size() + field(local, 26, 2) + field(local, 28, 2), size),
        field(entry, 10, 2) != 0, static_cast<std::uint32_t>(field(entry, 16, 4))};
    if (size > unclaimed || (!record.compressed && size != unpacked_size)) refuse();
    unclaimed -= size;
    if (!records_.emplace(name.substr(name.find('/') + 1), record).second) refuse();
    if (records_.size() > max_records) {
      throw InputError(fmt::format("it has more than {} records", with_commas(max_records)));
    }
  }
}

std::string_view Zip::read(const std::string& name) {
  if (!has(name)) throw InputError(fmt::format("it lacks the record {}", in_quotes(name)));
  Record& record = records_.at(name);
  if (record.compressed) {
    throw InputError(
        fmt::format("its record {} is compressed. Use the file as torch.export.save wrote it",
                    in_quotes(name)));
  }
  if (record.unchecked_crc != 0 && record.unchecked_crc != crc32(record.bytes)) {
    throw InputError(
        fmt::format("the checksum of its record {} does not match; the file was altered or damaged",
                    in_quotes(name)));
  }
  record.unchecked_crc = 0;
  return record.bytes;
}

}  // namespace posterity::posthoc::pt2
