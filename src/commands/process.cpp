#include "commands/process.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>

#include "base/signals.h"
#include "commands/outputs.h"
#include "commands/wording.h"
#include "posterity/errors.h"

namespace posterity::cli {
namespace {

// A file that is opened later would take the number of a closed stream, and so receive what is
// printed. The stand-in is open in the wrong direction, so that using it still fails.
void hold_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int fail(int status, const char* message) {
  std::fprintf(stderr, "posterity: %s\n", printable_lines(message).c_str());
  return status;
}

}  // namespace

int run_process(const std::function<int()>& command) {
  hold_closed_streams();
  // A closed pipe and a file past its size limit then fail as writes, which the outputs deal with.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  end_cleanly_on_signals();
  try {
    return command();
  } catch (const InputError& error) {
    return fail(status_bad_input, error.diagnostic().text(as_flag).c_str());
  } catch (const std::bad_alloc&) {
    return fail(status_failure, "out of memory. Try fewer rows or columns.");
  } catch (const std::exception& error) {
    return fail(status_failure, error.what());
  }
}

}  // namespace posterity::cli
