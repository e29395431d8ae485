// JSON whose long lists are written as they are made.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "io/blocks.h"
#include "posterity/scores.h"

namespace posterity {

/// On one line, and in ASCII, so that no name can control a terminal that shows it. A file's name
/// can reach a message in any encoding.
[[nodiscard]] inline std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

[[nodiscard]] inline nlohmann::json reliability_json(const Reliability& curve) {
  return {{"promised", curve.promised}, {"observed", curve.observed}};
}

/// Null unless `value` is finite.
inline void append_json_number(double value, std::string& text) {
  if (std::isfinite(value)) {
    append_number(value, text);
  } else {
    text += "null";
  }
}

/// Sends one object to a sink: the members of `head`, which has some, and then others.
class JsonWriter {
 public:
  JsonWriter(const nlohmann::json& head, const TextSink& sink) : sink_(sink) {
    std::string text = dump(head);
    text.pop_back();
    sink_(text);
  }

  /// Entry i is what `append(i, text)` appends, which costs about as much as `width` numbers.
  template <class Append>
  void list(std::string_view key, Index count, Index width, const Append& append) {
    name(key);
    sink_("[");
    write_rows(count, width, sink_, [&](Index i, std::string& text) {
      if (i > 0) text += ',';
      append(i, text);
    });
    sink_("]");
  }

  void matrix(std::string_view key, MatrixView values) {
    list(key, values.rows(), values.cols(), [&](Index i, std::string& text) {
      text += '[';
      for (const double value : values.row(i)) {
        append_json_number(value, text);
        text += ',';
      }
      text.back() = ']';
    });
  }

  void column(std::string_view key, MatrixView values, Index j) {
    list(key, values.rows(), 1,
         [&](Index i, std::string& text) { append_json_number(values(i, j), text); });
  }

  void member(std::string_view key, const nlohmann::json& value) {
    name(key);
    sink_(dump(value));
  }

  /// A member that is an object, whose own members `write_members()` writes.
  template <class Write>
  void object(std::string_view key, const Write& write_members) {
    name(key);
    sink_("{");
    is_first_ = true;
    write_members();
    sink_("}");
  }

  void finish() { sink_("}\n"); }

 private:
  void name(std::string_view key) {
    sink_((is_first_ ? "\"" : ",\"") + std::string(key) + "\":");
    is_first_ = false;
  }

  const TextSink& sink_;
  bool is_first_ = false;
};

}  // namespace posterity
