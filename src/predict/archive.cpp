#include "predict/archive.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace posterity {

static_assert(std::endian::native == std::endian::little && sizeof(Index) == 8);

void Archive::require(bool holds, std::string_view part) const {
  if (reading_ && !holds) throw InputError(fmt::format("it is damaged in its {}", part));
}

void Archive::pass_bytes(void* data, std::size_t size) {
  if (size == 0) return;
  if (!reading_) {
    written_.append(static_cast<const char*>(data), size);
    return;
  }
  require(size <= unread_.size(), "length");
  std::memcpy(data, unread_.data(), size);
  unread_.remove_prefix(size);
}

Index Archive::pass_length(Index length) {
  pass(length);
  require_index(length, std::ssize(unread_) + 1, "lengths");
  return length;
}

void Archive::pass(bool& value) {
  std::uint8_t byte = value ? 1 : 0;
  pass(byte);
  require(byte <= 1, "flags");
  if (reading_) value = byte == 1;
}

void Archive::pass(float& value) {
  pass_bytes(&value, sizeof value);
  require(std::isfinite(value), "numbers");
}

void Archive::pass(double& value) {
  pass_bytes(&value, sizeof value);
  require(std::isfinite(value), "numbers");
}

void Archive::pass(std::string& text) {
  const Index length = pass_length(std::ssize(text));
  if (reading_) text.resize(length);
  pass_bytes(text.data(), length);
}

void Archive::pass(std::vector<bool>& flags) {
  std::vector<std::uint8_t> bytes(flags.begin(), flags.end());
  pass(bytes);
  if (reading_) flags.assign(bytes.begin(), bytes.end());
}

void Archive::pass(Panel& panel) {
  const Index rows = pass_length(panel.rows());
  const Index cols = pass_length(panel.cols());
  require(rows == 0 || cols <= std::ssize(unread_) / Index{sizeof(float)} / rows, "matrices");
  if (reading_) panel = Panel(rows, cols);
  for (Index i = 0; i < rows; ++i) {
    for (float& x : std::span(panel[i], cols)) pass(x);
  }
}

void Archive::pass(Matrix& matrix) {
  const Index rows = pass_length(matrix.rows());
  const Index cols = pass_length(matrix.cols());
  require(rows == 0 || cols <= std::ssize(unread_) / Index{sizeof(double)} / rows, "matrices");
  if (reading_) matrix = Matrix(rows, cols);
  pass_bytes(matrix.data(), rows * cols * sizeof(double));
}

void Archive::pass(Units& units) {
  (*this)(units.centre, units.spread);
  require(units.spread > 0, "units");
}

void Archive::pass(Warp& warp) {
  (*this)(warp.centre, warp.width);
  require(warp.width > 0, "warps");
}

void Archive::pass(DataSet& data) {
  (*this)(data.inputs, data.targets, data.num_classes, data.is_category, data.names, data.is_time,
          data.weights, data.groups);
}

// Warnings about known rows name at most an input, and have no advice that a stored fit could take.
void Archive::pass(Diagnostics& diagnostics) {
  const Index length = pass_length(std::ssize(diagnostics));
  for (Index k = 0; k < length; ++k) {
    Diagnostic& warning = reading_ ? diagnostics.emplace_back("", "") : diagnostics[k];
    (*this)(warning.code, warning.message, warning.place.column);
  }
}

}  // namespace posterity
