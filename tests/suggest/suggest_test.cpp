#include "posterity/suggest.h"

#include <set>

#include "posterity/random.h"
#include "predict/rows.h"
#include "predict/suggest/rows.h"
#include "support.h"

namespace posterity {
namespace {

using Values = std::vector<double>;
using Objective = std::function<double(const Values&)>;
using testing::Contains;
using testing::Field;

void add(Trials& trials, const Values& values, double result) {
  trials.inputs = stacked(trials.inputs, suggestion::as_row(values));
  trials.results.push_back(result);
}

Trials run(std::vector<Range> ranges, const Objective& objective, Index count,
           const SuggestOptions& options = {}) {
  Trials trials{std::move(ranges)};
  while (trials.inputs.rows() < count) {
    for (const Suggestion& next : suggest(trials, options).next)
      add(trials, next.inputs, objective(next.inputs));
  }
  return trials;
}

auto warns(const char* code) { return Contains(Field(&Diagnostic::code, code)); }

double bowl(const Values& x) { return std::pow(x[0] - 0.3, 2) + 2 * std::pow(x[1] - 0.8, 2); }
std::vector<Range> square() { return {{"a", 0, 1}, {"b", 0, 1}}; }

// Random search needs some 20,000 trials to come within 1e-5, and 200 within 2e-3.
TEST(Suggest, FindsTheBottomOfABowl) {
  EXPECT_LT(std::ranges::min(run(square(), bowl, 20).results), 1e-5);
  EXPECT_LT(std::ranges::min(run(square(), bowl, 20, {.engine = SuggestEngine::pfn}).results),
            2e-3);
}

TEST(Suggest, FindsTheOptimumOfEveryKindOfInputAmongIdleOnes) {
  const std::vector<Range> ranges{{"rate", 1e-6, 1, true},
                                  {"layers", 1, 12, false, true},
                                  {.name = "kind", .levels = {"p", "q", "r", "s"}},
                                  {"idle", -5, 5},
                                  {"held", 7, 7}};
  const Trials trials = run(ranges,
                            [](const Values& x) {
                              return -std::pow(std::log10(x[0]) + 4, 2) -
                                     std::pow(x[1] - 9, 2) / 4 - (x[2] == 2 ? 0 : 2);
                            },
                            50, {.goal = Goal::maximize});
  const Suggestions answer = suggest(trials, {.goal = Goal::maximize, .effects = true});
  const auto best = trials.inputs.row(answer.best.value_or(0));
  EXPECT_NEAR(best[0], 1e-4, 2e-5);
  EXPECT_EQ(best[1], 9);
  EXPECT_EQ(best[2], 2);
  EXPECT_EQ(best[4], 7);
  EXPECT_LT(answer.effects[3].share, 0.02);
}

TEST(Suggest, DoesNotDependOnUnitsOrOnTheDirection) {
  const Trials trials = run(square(), bowl, 8);
  const Suggestion plain = suggest(trials).next[0];
  for (const double unit : {-0x1p-700, -0x1p1020}) {
    Trials scaled = trials;
    for (double& y : scaled.results) y *= unit;
    const Suggestion next = suggest(scaled, {.goal = Goal::maximize}).next[0];
    EXPECT_EQ(next.inputs, plain.inputs);
    EXPECT_DOUBLE_EQ(next.forecast.low / unit, plain.forecast.high);
    EXPECT_EQ(next.forecast.chance, plain.forecast.chance);
  }
}

TEST(Suggest, IsNotBlindedByResultsThatDiverged) {
  const Trials trials =
      run(square(), [](const Values& x) { return x[0] > 0.7 ? 1e9 * x[0] : bowl(x); }, 40);
  EXPECT_LT(std::ranges::min(trials.results), 5e-3);
}

/// Means over random tables of 3 inputs, for a fresh result at the suggestion.
struct Record {
  double covered = 0;
  double claimed = 0;  ///< The chance of best.
  double best = 0;
};

Record record_on(const Objective& objective, double noise, Index rows) {
  constexpr int tables = 100;
  Random random(7);
  Record record;
  for (int table = 0; table < tables; ++table) {
    Trials trials{{{"a", 0, 1}, {"b", 0, 1}, {"c", 0, 1}}};
    for (Index i = 0; i < rows; ++i) {
      const Values x{random.uniform(), random.uniform(), random.uniform()};
      add(trials, x, objective(x) + noise * random.normal());
    }
    const Suggestion next = suggest(trials).next[0];
    const auto below = [&](double y) {
      return std::erfc((objective(next.inputs) - y) / (noise * std::sqrt(2))) / 2;
    };
    record.covered += (below(next.forecast.high) - below(next.forecast.low)) / tables;
    record.claimed += next.forecast.chance / tables;
    record.best += below(std::ranges::min(trials.results)) / tables;
  }
  return record;
}

TEST(Suggest, ForecastsHonestlyUnderNoiseWithoutRepeatsAndBesideFailures) {
  for (const Record& record :
       {record_on([](const Values&) { return 0.0; }, 1, 15), record_on(bowl, 0.3, 20),
        record_on([](const Values& x) { return x[0] > 0.8 ? 1e6 : bowl(x); }, 0.01, 25),
        record_on([](const Values& x) { return x[0] > 0.8 ? std::pow(10, 6 + 3 * x[1]) : bowl(x); },
                  0.01, 25),
        record_on([](const Values& x) { return x[0] < 0.35 ? 1e6 : bowl(x); }, 0.01, 25)}) {
    EXPECT_NEAR(record.covered, 0.9, 0.08);
    EXPECT_NEAR(record.claimed, record.best, 0.15);
  }
}

TEST(Suggest, DoesNotDependOnTheSizeOfAPenalty) {
  const auto with = [](double penalty) {
    Trials trials = run(square(), bowl, 10);
    add(trials, {0.9, 0.1}, penalty);
    add(trials, {0.95, 0.3}, penalty);
    return suggest(trials);
  };
  EXPECT_EQ(with(999).next[0].inputs, with(1e300).next[0].inputs);
  EXPECT_THAT(with(999).warnings, warns("failed_trials"));
  EXPECT_THAT(suggest(run(square(), bowl, 40)).warnings, testing::IsEmpty());
  EXPECT_THAT(with(5).warnings, testing::IsEmpty());
}

TEST(Suggest, KeepsABatchAndRunningTrialsApart) {
  for (const SuggestEngine engine : {SuggestEngine::gp, SuggestEngine::pfn}) {
    Trials trials = run(square(), bowl, 20);
    add(trials, {0.3, 0.8}, NAN);
    std::vector<Values> busy{{0.3, 0.8}};
    for (const Suggestion& next : suggest(trials, {.count = 6, .engine = engine}).next) {
      for (const Values& other : busy)
        EXPECT_GE(
            std::max(std::abs(other[0] - next.inputs[0]), std::abs(other[1] - next.inputs[1])),
            0.0299);
      busy.push_back(next.inputs);
    }
  }
}

TEST(Suggest, StartsWithADesignThatSpreadsEveryInput) {
  const Suggestions answer =
      suggest({{{"a", 0, 1}, {"b", 1e-4, 1, true}, {.name = "c", .levels = {"p", "q", "r", "s"}}}},
              {.count = 12});
  EXPECT_FALSE(answer.is_modelled);
  std::array<std::array<int, 4>, 3> quarters{};
  for (const Suggestion& next : answer.next) {
    const Values& x = next.inputs;
    ++quarters[0][static_cast<int>(4 * x[0])];
    ++quarters[1][static_cast<int>(4 + std::log10(x[1]))];
    ++quarters[2][static_cast<int>(x[2])];
    EXPECT_TRUE(std::isnan(next.forecast.median));
  }
  // Independent draws would pass one time in 50.
  EXPECT_THAT(quarters,
              testing::Each(testing::Each(testing::AllOf(testing::Ge(2), testing::Le(4)))));
}

TEST(Suggest, TriesEverySettingOfASmallGridBeforeItRepeatsOne) {
  const Trials trials =
      run({{"a", 1, 4, false, true}, {.name = "b", .levels = {"p", "q", "r"}}}, bowl, 12);
  std::set<std::pair<double, double>> seen;
  for (Index i = 0; i < 12; ++i) seen.emplace(trials.inputs(i, 0), trials.inputs(i, 1));
  EXPECT_EQ(seen.size(), 12);
  EXPECT_THAT(suggest(trials).warnings, warns("repeats"));
}

TEST(Suggest, LearnsTheNoiseFromRepeatsAndDistrustsALuckyResult) {
  Trials trials{{{"a", 0, 1}}};
  Random random(1);
  for (int i = 0; i < 110; ++i) {
    const double a = (i % 11) / 10.0;
    add(trials, {a}, 4 * std::pow(a - 0.3, 2) + 0.2 * random.normal());
  }
  add(trials, {0.6}, -0.7);
  const Suggestions answer = suggest(trials);
  EXPECT_EQ(answer.best, 110);
  EXPECT_NEAR(trials.inputs(answer.recommended.value_or(110), 0), 0.3, 0.11);
  EXPECT_NEAR(answer.repeat.median, 0, 0.1);
  EXPECT_NEAR(answer.repeat.high - answer.repeat.low, 2 * 1.645 * 0.2,
              0.35);  // Its tails are heavier.
  EXPECT_LT(answer.next[0].forecast.chance, 0.05);
}

TEST(Suggest, GivesTheSobolIndicesOfALinearFunction) {
  const Trials trials = run({{"a", 0, 1}, {"b", 0, 1}, {"c", 0, 1}},
                            [](const Values& x) { return 2 * x[0] + x[1]; }, 20, {.count = 20});
  const std::vector<Effect> effects = suggest(trials, {.effects = true}).effects;
  EXPECT_NEAR(effects[0].share, 0.8, 0.03);
  EXPECT_NEAR(effects[1].share, 0.2, 0.03);
  EXPECT_NEAR(effects[0].forecasts.back().median - effects[0].forecasts.front().median, 2, 0.05);
}

TEST(Suggest, ChoosesTheBestUntriedCandidatesOnAnyNumberOfThreads) {
  const Trials trials = run(square(), bowl, 12, {.count = 12});
  Matrix candidates(12'000, 2);
  Random random(2);
  for (Index i = 0; i < candidates.rows(); ++i)
    candidates(i, 0) = random.uniform(0.6, 1.1), candidates(i, 1) = random.uniform();
  candidates(11'111, 0) = 0.3;
  candidates(11'111, 1) = 0.8;
  const Suggestions one = suggest(trials, {.count = 3, .candidates = candidates, .threads = 1});
  const Suggestions two = suggest(trials, {.count = 3, .candidates = candidates, .threads = 2});
  EXPECT_EQ(one.next[0].candidate, 11'111);
  EXPECT_NE(one.next[1].candidate, one.next[2].candidate);
  for (int k = 0; k < 3; ++k) EXPECT_EQ(one.next[k].candidate, two.next[k].candidate);
  EXPECT_THAT(one.warnings, warns("candidates_outside_range"));
}

TEST(Suggest, LearnsFromTrialsOutsideTheRanges) {
  Trials trials = run(square(), bowl, 20, {.count = 20});
  trials.ranges[0] = {"a", 1.05, 1.5};
  const Suggestions answer = suggest(trials);
  EXPECT_EQ(answer.next[0].inputs[0], 1.05);
  EXPECT_NEAR(answer.next[0].inputs[1], 0.8, 0.15);
  EXPECT_THAT(answer.warnings, warns("no_trial_in_range"));
}

TEST(Suggest, ModelsTheBestOfMoreTrialsThanAnEngineTakes) {
  Trials trials{square()};
  Random random(3);
  for (int i = 0; i < 301; ++i) {
    const Values x{random.uniform(), random.uniform()};
    add(trials, x, bowl(x));
  }
  const Suggestions answer = suggest(trials, {.engine = SuggestEngine::pfn});
  EXPECT_THAT(answer.warnings, warns("many_trials"));
  EXPECT_LT(answer.repeat.median, 0.05);
  for (int i = 0; i < 150; ++i) {
    const Values x{random.uniform(), random.uniform()};
    add(trials, x, bowl(x));
  }
  EXPECT_LT(bowl(suggest(trials).next[0].inputs), 1e-5);  // Fitted to some, and conditioned on all.
}

TEST(Suggest, StaysInRangeOnAwkwardProblems) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const std::vector<Range> kinds{{"a", -1e308, 1e308},
                                   {"b", 1e9, 1e9 + 1e-3},
                                   {"c", 1e-300, 1e300, true},
                                   {"d", 0.5, 2.5, false, true},
                                   {"e", 1, 1e15, true, true},
                                   {.name = "f", .levels = {"p"}},
                                   {.name = "g", .levels = {"p", "q", "r"}, .retired = 1},
                                   {"h", 3, 3}};
    std::vector<Range> ranges{kinds[seed % 8]};
    if (seed % 3 > 0) ranges.push_back(kinds[(seed + 1 + random.below(7)) % 8]);
    const Objective objective = [&](const Values& x) {
      for (std::size_t j = 0; j < x.size(); ++j) {
        EXPECT_GE(x[j], ranges[j].low) << seed;
        EXPECT_LE(x[j], ranges[j].is_category() ? 1 : ranges[j].high) << seed;
      }
      return seed % 2 == 0 ? static_cast<double>(random.chance(0.2))
                           : std::exp(100 * random.normal());
    };
    const Suggestions answer = suggest(run(ranges, objective, 14, {.count = 2}), {.effects = true});
    const Forecast& forecast = answer.next[0].forecast;
    EXPECT_TRUE(!answer.is_modelled ||
                (forecast.low <= forecast.median && forecast.median <= forecast.high &&
                 forecast.chance >= 0 && forecast.chance <= 1))
        << seed;
  }
}

TEST(Suggest, RefusesWhatItCannotUse) {
  const auto with = [](const Range& range, double value = 1, double result = 0) {
    return [=] { return suggest({{range}, Matrix(1, 1, value), {result}}); };
  };
  EXPECT_THAT(with({"a", 2, 1}), refuses("\"a\"", "empty"));
  EXPECT_THAT(with({"a", 0.2, 0.8, false, true}), refuses("no whole number"));
  EXPECT_THAT(with({"a", 0, 1, true}), refuses("log scale"));
  EXPECT_THAT(with({"a", 0, NAN}), refuses("finite"));
  EXPECT_THAT(with({"a", 1, 2, true}, -1), refuses("above 0", "trial 1"));
  EXPECT_THAT(with({.name = "a", .levels = {"p"}}), refuses("position of a level"));
  EXPECT_THAT(with({"a", 0, 1}, 1, HUGE_VAL), refuses("infinite"));
  EXPECT_THAT([] { return suggest({square()}, {.count = 101}); }, refuses("--count"));
  EXPECT_THAT([] { return suggest({square(), Matrix(501, 2), Values(501, NAN)}); },
              refuses("501 trials without a result"));
}

}  // namespace
}  // namespace posterity
