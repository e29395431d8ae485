// The fuzz targets without libFuzzer: each seed as it is, and after a few seeded changes.
#include <gtest/gtest.h>

#include "base/files.h"
#include "fuzz/targets/targets.h"

namespace posterity::fuzz {
namespace {

void replay(const Target& target, const std::string& name, int changes = 20) {
  int tried = 0;
  int refused = 0;
  for (const auto& seed : std::filesystem::directory_iterator(POSTERITY_SEEDS_DIR "/" + name)) {
    SCOPED_TRACE(seed.path().string());
    const std::string bytes = read_file(seed.path(), mebibyte);
    EXPECT_NO_THROW(target.run(bytes));
    Mutation mutation{Random(bytes.size())};
    mutation.scramble = [&](std::string& text) {
      if (text.empty()) return;
      text[mutation.random.below(std::ssize(text))] = static_cast<char>(mutation.random.below(256));
    };
    for (int i = 0; i < changes; ++i, ++tried) {
      refused += accepts([&] { target.run(mutated(target, bytes, mutation)); }) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 0);
  // If nearly every change were refused, a mutation would have failed to keep the checksums right.
  EXPECT_LT(refused, target.mutate == nullptr ? tried : 0.9 * tried);
}

#ifdef POSTERITY_FUZZ_TORCH
TEST(FuzzSeeds, Pt2) { replay(pt2, "pt2"); }
TEST(FuzzSeeds, Posterior) { replay(posterior, "posterior"); }
#endif
TEST(FuzzSeeds, Table) { replay(table, "table"); }
TEST(FuzzSeeds, Parts) { replay(parts, "parts"); }
TEST(FuzzSeeds, Arrow) { replay(arrow, "arrow", 100); }
TEST(FuzzSeeds, Workbook) { replay(workbook, "workbook"); }
TEST(FuzzSeeds, Recipe) { replay(recipe, "recipe"); }
TEST(FuzzSeeds, Model) { replay(model, "model"); }
TEST(FuzzSeeds, Fit) { replay(fit, "fit"); }
TEST(FuzzSeeds, Prediction) { replay(prediction, "prediction", 150); }
TEST(FuzzSeeds, Several) { replay(several, "several", 300); }

}  // namespace
}  // namespace posterity::fuzz
