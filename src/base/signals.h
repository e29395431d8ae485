// Ctrl-C, SIGTERM and SIGHUP end a command at once, without leaving a temporary file.
#pragma once

#include <string>

namespace posterity {

/// From now on, each of these signals removes the files given to `remove_on_signal` and then ends
/// the process as it would have. One that is ignored, as under nohup, stays so. This is for a
/// program's `main`: the library itself leaves signals alone.
void end_cleanly_on_signals();

/// While one exists on any thread, such a signal waits. It is for a few calls that must not be
/// parted and cannot block for long.
class SignalDelay {
 public:
  SignalDelay();
  SignalDelay(const SignalDelay&) = delete;
  SignalDelay& operator=(const SignalDelay&) = delete;
  ~SignalDelay();
};

void remove_on_signal(const std::string& path);
void keep_on_signal(const std::string& path);

}  // namespace posterity
