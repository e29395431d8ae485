#include "base/files.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/context.h"
#include "base/signals.h"
#include "posterity/errors.h"
#include "support.h"

namespace {
std::atomic<bool> next_flush_fails = false;
}  // namespace

/// Stands in for the system's, which reports a failed write only once.
extern "C" int fsync(
    int descriptor) {  // NOLINT(readability-inconsistent-declaration-parameter-name)
  static const auto real = reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, "fsync"));
  if (!next_flush_fails.exchange(false)) return real(descriptor);
  errno = EIO;
  return -1;
}

namespace posterity {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  [[nodiscard]] auto count() const { return std::distance(fs::directory_iterator(folder), {}); }
  [[nodiscard]] std::string content() const { return read_file(path, mebibyte); }

  TempFolder temporary;
  fs::path folder = temporary.path;
  fs::path path = folder / "out";
};

TEST_F(Files, AreReadUpToTheLimitAndNoFurther) {
  for (const std::size_t size : {0, 1, 15, 16, 700'001}) {
    const std::string bytes(size, 'x');
    write_file(path, bytes);
    std::string watched;
    EXPECT_EQ(read_file(path, size, [&](std::string_view piece) { watched += piece; }), bytes);
    EXPECT_EQ(watched, bytes);
    if (size == 0) continue;
    EXPECT_THROW(static_cast<void>(read_file(path, size - 1)), InputError);
  }
}

TEST_F(Files, ALongOneIsReadInOrderOnSeveralThreads) {
  std::string bytes;
  for (int line = 0; bytes.size() < 13 * mebibyte; ++line) bytes += std::to_string(line) + '\n';
  write_file(path, bytes);
  const Context context(3);
  std::string watched;
  EXPECT_TRUE(read_file(path, gibibyte, [&](std::string_view piece) { watched += piece; }) ==
              bytes);
  EXPECT_TRUE(watched == bytes);
}

TEST_F(Files, AnEndlessDeviceIsRefusedAtTheLimit) {
  try {
    static_cast<void>(read_file("/dev/zero", 3 * mebibyte));
    FAIL();
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(),
                 "/dev/zero is larger than 3 MiB, which is the most that can be read.");
  }
}

TEST_F(Files, TheOlderOneStaysUntilCommit) {
  write_file(path, "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  AtomicFile(path).write("abandoned");
  AtomicFile file(path);
  file.write("new");
  EXPECT_EQ(content(), "old");
  file.commit();
  EXPECT_EQ(content(), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(count(), 1);
}

TEST_F(Files, ALongOneIsWholeOrAbsentThoughItIsFlushedAsItGrows) {
  const std::string piece(5 * mebibyte, 'x');
  AtomicFile(path).write(piece);
  EXPECT_EQ(count(), 0);
  AtomicFile file(path);
  for (int k = 0; k < 3; ++k) file.write(piece);
  file.commit();
  EXPECT_EQ(fs::file_size(path), 3 * piece.size());
}

TEST_F(Files, AFlushThatFailsOnceLeavesTheOlderOneAlone) {
  write_file(path, "old");
  const std::string piece(4 * mebibyte, 'x');
  // With no piece the last flush fails, and otherwise the first in the background.
  for (const int pieces : {0, 1, 4}) {
    next_flush_fails = true;
    try {
      AtomicFile file(path);
      for (int k = 0; k < pieces; ++k) file.write(piece);
      file.commit();
      ADD_FAILURE() << pieces;
    } catch (const std::system_error& error) {
      EXPECT_EQ(error.code(), std::errc::io_error);
    }
    EXPECT_TRUE(content() == "old");
    EXPECT_EQ(count(), 1);
  }
}

TEST_F(Files, ALinkIsFollowedAndTheLongestNameIsAllowed) {
  path = folder / std::string(255, 'n');
  write_file(path, "old");
  fs::create_symlink(path, folder / "link");
  write_file(folder / "link", "new");
  EXPECT_EQ(content(), "new");
  EXPECT_THROW(AtomicFile(folder / std::string(256, 'n')), InputError);
  EXPECT_THROW(AtomicFile(""), InputError);
}

TEST_F(Files, ASignalWhileWritingLeavesTheOlderOneAlone) {
  write_file(path, "old");
  for (const auto hiding : {AtomicFile::Hiding::nameless, AtomicFile::Hiding::neighbour}) {
    const auto interrupted = [&] {
      end_cleanly_on_signals();
      AtomicFile file(path, hiding);
      file.write("half");
      std::raise(SIGTERM);
    };
    EXPECT_EXIT(interrupted(), testing::KilledBySignal(SIGTERM), "");
    EXPECT_EQ(content(), "old");
    EXPECT_EQ(count(), 1);
  }
}

TEST_F(Files, AHiddenNeighbourIsRenamedOrRemoved) {
  AtomicFile(path, AtomicFile::Hiding::neighbour).write("abandoned");
  EXPECT_EQ(count(), 0);
  AtomicFile file(path, AtomicFile::Hiding::neighbour);
  file.write("new");
  EXPECT_EQ(count(), 1);
  EXPECT_FALSE(fs::exists(path));
  file.commit();
  EXPECT_EQ(content(), "new");
  EXPECT_EQ(count(), 1);
}

TEST_F(Files, ALinkToNoFileYetIsFollowedToo) {
  fs::create_symlink("out", folder / "link");
  EXPECT_THROW(check_writable({folder / "link", path}, {}), InputError);
  EXPECT_THROW(check_writable({path, folder / "link"}, {}), InputError);
  write_file(folder / "link", "new");
  EXPECT_EQ(content(), "new");
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THROW(AtomicFile(folder / "loop"), InputError);
}

TEST_F(Files, ADelayedSignalComesAfterTheLastCommit) {
  const auto interrupted = [&] {
    end_cleanly_on_signals();
    const SignalDelay delay;
    write_file(folder / "first", "whole");
    std::raise(SIGTERM);
    write_file(path, "whole");
  };
  EXPECT_EXIT(interrupted(), testing::KilledBySignal(SIGTERM), "");
  EXPECT_EQ(content(), "whole");
  EXPECT_EQ(count(), 2);
}

}  // namespace
}  // namespace posterity
