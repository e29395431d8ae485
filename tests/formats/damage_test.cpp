#include <gmock/gmock.h>

#include "base/files.h"
#include "base/json.h"
#include "base/safetensors.h"
#include "formats/fixtures.h"
#include "nn/recipe.h"
#include "posterity/analysis.h"
#include "posterity/random.h"

namespace posterity {
namespace {

using testing::HasSubstr;

std::string flipped(std::string bytes, std::size_t at, Index bit) {
  bytes[at] = static_cast<char>(bytes[at] ^ (1 << bit));
  return bytes;
}

TEST(Safetensors, EveryFlippedBitAndEveryOtherLengthIsRefused) {
  const std::string whole = encode_safetensors(
      {{{"key", "value"}}, {{"a", {{2, 1}, {1, 0}}}, {"b", {{}, {3}}}, {"c", {{1}, {-2}}}}});
  ASSERT_EQ(decode_safetensors(whole).tensors.at("c").values, std::vector{-2.F});
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THROW(std::ignore = decode_safetensors(whole.substr(0, at)), InputError) << at;
    for (int bit = 0; bit < 8; ++bit) {
      EXPECT_THROW(std::ignore = decode_safetensors(flipped(whole, at, bit)), InputError) << at;
    }
  }
  EXPECT_THROW(std::ignore = decode_safetensors(whole + '\0'), InputError);
}

TEST(Safetensors, ImpossibleShapesAndOffsetsAreRefused) {
  const auto with = [](const std::string& shape, const std::string& offsets) {
    const std::string header =
        R"({"x":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}";
    const std::uint64_t length = header.size();
    const std::string bytes = std::string(reinterpret_cast<const char*>(&length), 8) + header;
    return refusal_of([&] { return decode_safetensors(bytes + "1234"); });
  };
  EXPECT_THAT(with("[1]", "[0,4]"), HasSubstr("no checksum"));
  EXPECT_THAT(with("[-1,-1]", "[0,4]"), HasSubstr("-1 where a whole number belongs"));
  EXPECT_THAT(with("[1.5]", "[0,4]"), HasSubstr("1.5 where a whole number belongs"));
  EXPECT_THAT(with("[1]", "[0,1e300]"), HasSubstr("1e+300 where a whole number belongs"));
  EXPECT_THAT(with("[0,4000000000,4000000000]", "[0,0]"), HasSubstr("impossible shape"));
}

// A flip in the seventeenth digit, or from "e" to "E", can leave a number as it was.
TEST(SavedFit, AFlippedBitIsRefusedOrChangesNothing) {
  const std::string whole = fixture("fit-4.fit");
  const std::string expected = SavedFit::from_json(whole, "fit").to_json();
  Random random(1);
  for (std::size_t at = 0; at < whole.size(); at += 3) {
    std::string found = expected;
    std::ignore = refusal_of([&] {
      return found = SavedFit::from_json(flipped(whole, at, random.below(8)), "fit").to_json();
    });
    EXPECT_TRUE(found == expected) << at;
  }
}

TEST(SavedFit, SurvivesReformatting) {
  const std::string whole = fixture("fit-4.fit");
  const std::string indented = nlohmann::json::parse(whole).dump(4);
  EXPECT_EQ(SavedFit::from_json(indented, "fit").to_json(),
            SavedFit::from_json(whole, "fit").to_json());
  EXPECT_EQ(json_checksum(parse_json(R"({"a": [1.0, -0.0], "b": "\u00e9"})", "it")),
            json_checksum(parse_json(R"({"b":"é","a":[1,0]})", "it")));
}

TEST(Json, BracketsInTextAreNoNesting) {
  const std::string brackets(100, '[');
  EXPECT_EQ(parse_json(R"(["\")" + brackets + R"("])", "it").at(0), '"' + brackets);
  EXPECT_THAT(refusal_of([&] { return parse_json(R"(["\\",)" + brackets, "it"); }),
              HasSubstr("nested more than 64 deep"));
}

TEST(Recipe, MayStateItsFormatVersion) {
  const std::string text = fixture("recipe-1.toml");
  EXPECT_EQ(parse_recipe("format_version = 1\n" + text, "r").stages,
            parse_recipe(text, "r").stages);
}

TEST(Recipe, TextThatBreaksTheTomlLibrarysAssumptionsIsRefused) {
  for (const char* text :
       {"é = 1", "a = é", "[\n", "[[[a]]]", "a = {é", "a = [}", "a = 1979-05-27T"}) {
    EXPECT_THAT(refusal_of([&] { return parse_recipe(text, "r"); }), HasSubstr("r, line 1"))
        << text;
  }
}

}  // namespace
}  // namespace posterity
