// How a command starts and ends.
#pragma once

#include <functional>

namespace posterity::cli {

inline constexpr int status_failure = 1;
inline constexpr int status_bad_input = 2;

/// The body of `main`. Readies the standard streams and the signals, and returns the status that
/// `command` does or, after printing its message, that of what it throws.
[[nodiscard]] int run_process(const std::function<int()>& command);

/// Replaces this process by `posterity-torch` from the same folder, with the same arguments.
[[noreturn]] void hand_over_to_torch(char** arguments);

}  // namespace posterity::cli
