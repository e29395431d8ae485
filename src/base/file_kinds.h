// A slip in a file's name must not cost the user that file, so an output replaces only its own
// kind.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace posterity {

enum class FileKind : std::uint8_t { table, page, plot, fit, model, other };

/// Throws InputError if `path` is a file that holds something else than `kind`. An empty file, a
/// pipe, a device and a link to a standard stream have nothing to lose.
void check_replaceable(const std::filesystem::path& path, FileKind kind);

/// Writes a page, a plot, a fit or a model whole, unless `path` holds another kind than `bytes` do.
void save_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace posterity
