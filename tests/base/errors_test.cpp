#include "posterity/errors.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "commands/wording.h"

namespace posterity {
namespace {

Diagnostic stray_word() {
  return Diagnostic("stray_word", "found {}.\n", {.source = "t.csv", .line = 4, .column = "a"})
      .advise("Pass {} or {}.", {{"missing", "{}"}, {"keep_codes", "true"}})
      .advise("Or pass {}.", {{"header", "false"}});
}

TEST(Diagnostic, IsWordedForItsReader) {
  EXPECT_EQ(stray_word().text(cli::as_flag),
            "t.csv, line 4, column \"a\": found {}.\nPass --missing \"{}\" or --keep-codes. Or "
            "pass --no-header.");
  EXPECT_STREQ(
      InputError(stray_word()).what(),
      "t.csv, line 4, column \"a\": found {}.\nPass missing = \"{}\" or keep_codes = true. Or "
      "pass header = false.");
}

TEST(Diagnostic, LeavesOutAdviceThatItsReaderCannotFollow) {
  const Wording nothing = [](const Setting&) { return std::string(); };
  EXPECT_EQ(stray_word().text(nothing), "t.csv, line 4, column \"a\": found {}.");
}

TEST(Printable, HasNoControlOrDirectionCharacter) {
  EXPECT_EQ(printable("a\x1B[2Jb\xC2\x9Bz\x7F"), "a [2Jb z ");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(printable("1\u202E2\u20663\u200F4\u061C5\u20286"), "1 2 3 4 5 6");
  EXPECT_EQ(printable("é\u2030 שלום …"), "é\u2030 שלום …");
}

}  // namespace
}  // namespace posterity
