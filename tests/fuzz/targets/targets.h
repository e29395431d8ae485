// What the fuzzers run. Each target reads a file's bytes and uses what it has read as a command
// would. It may throw InputError. Any other exception, a crash, a hang or a huge allocation is a
// fault in Posterity.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "posterity/errors.h"
#include "posterity/random.h"

namespace posterity::fuzz {

struct Mutation {
  Random random;
  /// Changes some bytes, as the fuzzer does when it knows nothing of a format.
  std::function<void(std::string&)> scramble;
};

struct Target {
  void (*run)(std::string_view bytes);
  /// Changes one part of a file, and keeps its checksums right. It may throw for a file that is
  /// beyond that. Null for a format that is plain text.
  std::string (*mutate)(std::string_view bytes, Mutation& mutation) = nullptr;
};

extern const Target table;
extern const Target parts;
extern const Target arrow;
extern const Target workbook;
extern const Target recipe;
extern const Target model;
extern const Target fit;
extern const Target prediction;
extern const Target several;
extern const Target pt2;
extern const Target posterior;

/// Usually by the target's own mutation.
inline std::string mutated(const Target& target, std::string bytes, Mutation& mutation) {
  try {
    if (target.mutate != nullptr && mutation.random.chance(0.9)) {
      return target.mutate(bytes, mutation);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): any change will do then.
  }
  mutation.scramble(bytes);
  return bytes;
}

/// Whether `work` got through without an InputError.
inline bool accepts(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// A broken promise is a fault too.
inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// The path of this process's own temporary file, which now holds `bytes`.
[[nodiscard]] std::string as_file(std::string_view bytes);

}  // namespace posterity::fuzz
