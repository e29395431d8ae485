#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

#include "commands/steps.h"

namespace posterity::cli {

/// One line on standard error, which is wiped when the work ends. Unless that is a terminal,
/// nothing is shown.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { replace(""); }

  /// It changes at most five times a second, so quick work shows nothing.
  void show(const std::string& text) {
    if (seconds_since(shown_) >= 0.2) replace(text);
  }

  /// Shows a line that stays, and goes on below it.
  void keep(const std::string& text) { replace(text + '\n'); }

 private:
  void replace(const std::string& text) {
    if (is_terminal_) std::fprintf(stderr, "\r\x1b[K%s", printable_lines(text).c_str());
    shown_ = Clock::now();
  }

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point shown_ = Clock::now();
};

}  // namespace posterity::cli
