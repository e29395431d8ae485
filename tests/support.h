// What tests of every part use.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "commands/wording.h"
#include "posterity/errors.h"

namespace posterity {

/// A new folder, which no other run of the tests shares. It is removed with all that it holds.
struct TempFolder {
  TempFolder() {
    std::string name = std::filesystem::temp_directory_path() / "posterity-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
    path = name;
  }
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  std::filesystem::path path;
};

/// The command's words for the InputError that `attempt` throws.
template <class Attempt>
std::string refusal_of(const Attempt& attempt) {
  try {
    (void)attempt();
  } catch (const InputError& error) {
    return error.diagnostic().text(cli::as_flag);
  }
  return "accepted";
}

/// Matches a callable that is refused with each of `parts`.
template <class... Parts>
auto refuses(const Parts&... parts) {
  return testing::ResultOf([](const auto& attempt) { return refusal_of(attempt); },
                           testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace posterity
