#include "base/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <vector>

namespace posterity {
namespace {

// The handler may run on any thread, and can take no lock. It sets `received` and then reads
// `delays`, and a delay does the reverse, so at least one of the two sees the other: the paths are
// never read while they change.
std::atomic<int> received = 0;
std::atomic<int> delays = 0;
std::vector<std::string> unfinished;
std::mutex unfinished_mutex;

void end_if_signalled() {
  if (received == 0) return;
  for (const std::string& path : unfinished) unlink(path.c_str());
  std::signal(received, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::raise(received);
  _exit(128 + received);  // The first process of a container cannot signal itself.
}

void receive(int signal) {
  received = signal;
  if (delays == 0) end_if_signalled();
}

}  // namespace

void end_cleanly_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, receive) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

SignalDelay::SignalDelay() {
  if (delays++ == 0) end_if_signalled();
}

SignalDelay::~SignalDelay() {
  if (--delays == 0) end_if_signalled();
}

void remove_on_signal(const std::string& path) {
  const SignalDelay delay;
  const std::scoped_lock lock(unfinished_mutex);
  unfinished.push_back(path);
}

void keep_on_signal(const std::string& path) {
  const SignalDelay delay;
  const std::scoped_lock lock(unfinished_mutex);
  std::erase(unfinished, path);
}

}  // namespace posterity
