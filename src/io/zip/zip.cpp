#include "io/zip/zip.h"

#include <fmt/format.h>
#include <zip.h>

#include <cstdio>

#include "base/context.h"
#include "base/text.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

constexpr zip_int64_t max_records = 1'000'000;

[[noreturn]] void refuse_damage() { throw InputError("the file is damaged or cut short"); }

using ZipSource = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;

ZipSource source_of(std::string_view bytes) {
  ZipSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
                   zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

/// The archive takes a reference of its own to the source.
zip_t* open_archive(const ZipSource& source, int flags) {
  zip_t* archive = zip_open_from_source(source.get(), flags, nullptr);
  if (archive == nullptr) refuse_damage();
  zip_source_keep(source.get());
  return archive;
}

}  // namespace

ZipReader::ZipReader(std::string_view file)
    : archive_(open_archive(source_of(file), ZIP_RDONLY), zip_discard) {
  const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
  if (count > max_records) {
    throw InputError(fmt::format("it has more than {} records", with_commas(max_records)));
  }
  std::uint64_t unclaimed = file.size();  // So records that overlap cannot multiply the work.
  for (zip_int64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) refuse_damage();
    const ZipRecord record{entry.name, entry.index, entry.size, entry.comp_method != ZIP_CM_STORE,
                           entry.crc != 0};
    if (entry.comp_size > unclaimed || (!record.is_compressed && entry.comp_size != entry.size) ||
        !records_.emplace(record.name, record).second) {
      refuse_damage();
    }
    unclaimed -= entry.comp_size;
  }
}

const ZipRecord& ZipReader::record(const std::string& name) const {
  const auto found = records_.find(name);
  if (found == records_.end()) throw InputError("it lacks the record " + in_quotes(name));
  return found->second;
}

void ZipReader::read(const std::string& name,
                     const std::function<void(std::string_view)>& sink) const {
  const ZipRecord& wanted = record(name);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), wanted.index, 0), zip_fclose);
  if (!file) refuse_damage();
  std::string piece(std::min<std::uint64_t>(wanted.size, 1U << 18U), '\0');
  for (std::uint64_t left = wanted.size; left > 0;) {
    Context::poll();
    const zip_int64_t size =
        zip_fread(file.get(), piece.data(), std::min<std::uint64_t>(left, piece.size()));
    if (size <= 0) refuse_damage();
    sink(std::string_view(piece).substr(0, size));
    left -= size;
  }
  // libzip compares the checksums when it meets the end.
  if (char beyond = 0; wanted.has_checksum && zip_fread(file.get(), &beyond, 1) != 0) {
    throw InputError(
        fmt::format("the checksum of its record {} does not match; the file was altered or damaged",
                    in_quotes(name)));
  }
}

std::string ZipReader::read(const std::string& name) const {
  std::string bytes;
  if (const ZipRecord& wanted = record(name); !wanted.is_compressed) bytes.reserve(wanted.size);
  read(name, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string zip_of(const std::vector<std::pair<std::string, std::string>>& records,
                   bool compresses) {
  constexpr zip_uint32_t quick_level = 2;
  constexpr zip_uint16_t first_of_january_1980 = (1U << 5U) | 1U;
  const ZipSource file = source_of({});
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(open_archive(file, ZIP_TRUNCATE), zip_discard);
  const auto check = [&](zip_int64_t result) {
    if (result >= 0) return result;
    throw std::runtime_error(
        fmt::format("cannot make a zip file: {}", zip_strerror(archive.get())));
  };
  for (const auto& [name, bytes] : records) {
    const ZipSource content = source_of(bytes);
    const zip_int64_t index = check(zip_file_add(archive.get(), name.c_str(), content.get(), 0));
    zip_source_keep(content.get());
    check(zip_set_file_compression(archive.get(), index, compresses ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                   compresses ? quick_level : 0));
    check(zip_file_set_dostime(archive.get(), index, 0, first_of_january_1980, 0));
  }
  check(zip_close(archive.get()));
  static_cast<void>(archive.release());  // NOLINT(bugprone-unused-return-value): closing freed it.

  zip_stat_t made;
  if (zip_source_stat(file.get(), &made) != 0 || zip_source_open(file.get()) != 0) {
    throw std::bad_alloc();
  }
  std::string bytes(made.size, '\0');
  const zip_int64_t size = zip_source_read(file.get(), bytes.data(), bytes.size());
  zip_source_close(file.get());
  if (size != std::ssize(bytes)) throw std::runtime_error("cannot make a zip file.");
  return bytes;
}

}  // namespace posterity
