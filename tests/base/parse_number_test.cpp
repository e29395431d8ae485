#include "base/parse_number.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <string>

namespace posterity {
namespace {

TEST(ParseNumber, RoundsAndStopsAsStrtodDoes) {
  const std::string zeros(400, '0');
  for (const std::string& text : std::initializer_list<std::string>{
           "0.1", "-2.5e-3x", "9007199254740993", "4.9e-324", "1e-400", "0." + zeros + "1",
           "1.7976931348623157e308", "-inf", "1e"}) {
    char* expected_end = nullptr;
    const double expected = std::strtod(text.c_str(), &expected_end);
    double value = NAN;
    const auto [end, error] = parse_number(text.data(), text.data() + text.size(), value);
    EXPECT_EQ(error, std::errc()) << text;
    EXPECT_EQ(value, expected) << text;
    EXPECT_EQ(end, expected_end) << text;
  }
}

TEST(ParseNumber, ReportsWhatIsTooLargeOrNoNumber) {
  const auto error_of = [](const std::string& text) {
    double value = 0;
    return parse_number(text.data(), text.data() + text.size(), value).ec;
  };
  EXPECT_EQ(error_of("-1e309"), std::errc::result_out_of_range);
  EXPECT_EQ(error_of("1" + std::string(400, '0') + "e-1"), std::errc::result_out_of_range);
  for (const char* text : {"", "+1", " 1", "e5"}) {
    EXPECT_EQ(error_of(text), std::errc::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace posterity
