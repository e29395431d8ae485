// The bytes of a stored fit. One `store` function for each class both writes and reads its members.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kernels/panels.h"
#include "posterity/data_set.h"
#include "posterity/errors.h"
#include "transform/warp.h"

namespace posterity {

/// Values follow each other without padding, and a list starts with its length. Reading throws
/// InputError with the cause for bytes that run out and for a number that is not finite.
class Archive {
 public:
  /// For writing, which changes none of the values that it is given.
  Archive() = default;
  explicit Archive(std::string_view bytes) : unread_(bytes), reading_(true) {}

  [[nodiscard]] bool reading() const { return reading_; }
  [[nodiscard]] std::string& written() { return written_; }
  [[nodiscard]] std::string_view unread() const { return unread_; }

  template <class... Values>
  void operator()(Values&... values) {
    (pass(values), ...);
  }
  /// For numbers that may be infinite or NaN.
  void unbounded(double& value) { pass_bytes(&value, sizeof value); }

  /// Refuses a file in which `part` does not fit with the rest.
  void require(bool holds, std::string_view part) const;
  /// The same unless 0 <= index < size.
  void require_index(Index index, Index size, std::string_view part) const {
    require(index >= 0 && index < size, part);
  }

 private:
  void pass_bytes(void* data, std::size_t size);
  /// Passes the length of a list whose items each take a byte or more.
  Index pass_length(Index length);

  void pass(bool& value);
  void pass(float& value);
  void pass(double& value);
  void pass(std::string& text);
  void pass(std::vector<bool>& flags);
  void pass(Panel& panel);
  void pass(Matrix& matrix);
  void pass(Units& units);
  void pass(Warp& warp);
  void pass(DataSet& data);
  void pass(Diagnostics& diagnostics);

  template <class Value>
  void pass(Value& value) {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      pass_bytes(&value, sizeof value);
    } else {
      value.store(*this);
    }
  }
  template <class First, class Second>
  void pass(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class Item, std::size_t size>
  void pass(std::array<Item, size>& items) {
    for (Item& item : items) pass(item);
  }
  template <class Item>
  void pass(std::optional<Item>& item) {
    bool present = item.has_value();
    pass(present);
    if (reading_ && present) item = Item();
    if (item) pass(*item);
  }
  template <class Item>
  void pass(std::vector<Item>& items) {
    const Index length = pass_length(std::ssize(items));
    if (reading_) items.clear();
    // Growing item by item, a false length claims no more memory than the file's bytes can fill.
    for (Index k = 0; k < length; ++k) pass(reading_ ? items.emplace_back() : items[k]);
  }

  std::string written_;
  std::string_view unread_;
  bool reading_ = false;
};

}  // namespace posterity
