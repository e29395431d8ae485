// Long tables take quicker ways through reading and writing, which must agree with the plain ones.
#include <fmt/format.h>

#include <bit>
#include <cstdlib>
#include <map>

#include "base/text.h"
#include "io/csv/plain_number.h"
#include "kernels/every_target.h"
#include "kernels/short_numbers.h"
#include "table/reading.h"

namespace posterity {
namespace {

std::string some_digits(Random& random, Index most) {
  std::string digits(random.below(most + 1), '0');
  for (char& c : digits) c = random.chance(0.3) ? '0' : static_cast<char>('0' + random.below(10));
  return digits;
}

std::string written(const Table& table, const std::vector<AddedColumn>& added) {
  std::string text;
  write_csv(table, added, '.', [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(PlainNumbers, AreReadAsAnyCellIs) {
  Random random(1);
  Index taken = 0;
  for (int trial = 0; trial < 100'000; ++trial) {
    const Index most = trial % 2 == 0 ? 4 : 20;
    const char decimal = random.chance(0.5) ? '.' : ',';
    std::string text = (random.chance(0.5) ? "-" : "") + some_digits(random, most);
    if (random.chance(0.8)) text += decimal + some_digits(random, most);
    // The neighbours of the digits in ASCII, and bytes that differ from digits in the top bit.
    const std::string padded = text + "/:\n\xB1\xFF"[random.below(5)] + "12345678";
    const auto [cell, end] = read_plain_number(padded.data(), decimal);
    if (end == nullptr) continue;
    ++taken;
    const Cell expected = read_cell(text, decimal);
    ASSERT_EQ(end, padded.data() + text.size()) << text;
    ASSERT_EQ(cell.kind, expected.kind) << text;
    ASSERT_EQ(std::bit_cast<std::uint64_t>(cell.value),
              std::bit_cast<std::uint64_t>(expected.value))
        << text;
  }
  EXPECT_GT(taken, 50'000);
}

TEST(ShortNumbers, AreReadAsAnyCellIsOnEveryTarget) {
  on_every_target([](Random& random) {
    std::map<std::uint64_t, std::string> patterns;
    for (int trial = 0; trial < 500; ++trial) {
      const char decimal = random.chance(0.5) ? '.' : ',';
      std::vector<std::string> texts(1 + random.below(ShortNumbers::most_cells));
      std::vector<const char*> cells;
      for (std::string& text : texts) {
        text = (random.chance(0.5) ? "-" : "") + some_digits(random, 9);
        if (random.chance(0.8)) text += decimal + some_digits(random, 7);
        text.append(1, ";;\n\r/:\xB1\xFF"[random.below(8)]).append("1234567890");
        cells.push_back(text.data());
      }
      ShortNumbers numbers;
      read_short_numbers(cells, decimal, ';', numbers);
      for (std::size_t r = 0; r < texts.size(); ++r) {
        const char* end = read_plain_number(cells[r], decimal).end;
        const bool is_short = end != nullptr &&
                              std::string_view(";\n\r").find(*end) != std::string::npos &&
                              std::count_if(cells[r], end, is_digit) <= 7;
        ASSERT_EQ(numbers.shapes[r] != 0, is_short) << texts[r];
        if (!is_short) continue;
        std::string text(cells[r], end);
        ASSERT_EQ(numbers.lengths[r], text.size()) << text;
        ASSERT_EQ(std::bit_cast<std::uint64_t>(numbers.values[r]),
                  std::bit_cast<std::uint64_t>(read_cell(text, decimal).value))
            << text;
        for (std::size_t at = 0; at < text.size(); ++at) {
          const bool is_outer = at == (text[0] == '-' ? 1 : 0) || at + 1 == text.size();
          if (text[at] == decimal) text[at] = '.';
          if (is_digit(text[at]) && (!is_outer || text[at] != '0')) text[at] = '1';
        }
        ASSERT_LT(numbers.shapes[r], ShortNumbers::most_shapes);
        ASSERT_EQ(patterns.try_emplace(numbers.shapes[r], text).first->second, text);
      }
    }
    EXPECT_GT(patterns.size(), 150);
  });
}

TEST(Rows, AreFoundAmongQuotesAndBlankLinesOnEveryTarget) {
  on_every_target([](Random& random) {
    std::string text = "note,x\n";
    std::vector<std::string> notes;
    for (int i = 0; i < 2000; ++i) {
      const bool is_quoted = random.chance(0.1);
      notes.push_back(std::string(1 + random.below(random.chance(0.9) ? 5 : 150), 'q') +
                      (is_quoted ? ",1\nq,2\nq" : ""));
      text += fmt::format("{0}{1}{0},{2}{3}", is_quoted ? "\"" : "", notes.back(), i,
                          random.chance(0.1) ? "\r\n\n" : "\n");
    }
    const Table table = Table::parse(text, "t.csv", {.separator = ','});
    ASSERT_EQ(table.rows(), 2000);
    for (int i = 0; i < 2000; ++i) ASSERT_EQ(table.cell(i, 0), notes[i]);

    for (std::size_t rows = 300; rows < 320; ++rows) {
      std::string ragged = "x,y\n";
      for (std::size_t i = 0; i < 400; ++i)
        ragged += i != rows ? "1,2\n" : i % 2 == 0 ? "1\n" : "1,2,3\n";
      EXPECT_THAT(refusal(ragged), says(fmt::format("line {}: expected 2 fields", rows + 2)));
    }
  });
}

TEST(Probabilities, AreWrittenInOrderAsPrintfRoundsThem) {
  constexpr Index rows = 200'001;  // Several rounds of blocks.
  const auto probability = [](Index i) {
    return i < 100'000 ? (i + 0.2) * 1e-6 : (i - 100'000) * 1e-5;
  };
  std::string text = "x,y\n";
  std::string expected = "x,y,p,q,r,s,t,u,v,w\n";
  for (Index i = 0; i < rows; ++i) {
    std::string cell = fmt::format("{:.6f}", probability(i));
    cell.erase(cell.find_last_not_of('0') + 1);
    if (cell.ends_with('.')) cell.pop_back();
    text += fmt::format("{},-1.5\n", i);
    expected += fmt::format("{0},-1.5,{1},{1},{1},{1},{1},{1},{1},{1}\n", i, cell);
  }
  std::vector<AddedColumn> added;
  for (char name = 'p'; name <= 'w'; ++name) added.push_back({{name}, probability, true});
  for (const int threads : {1, 2}) {
    EXPECT_TRUE(written(Table::parse(text, "t.csv", {.threads = threads}), added) == expected);
  }
}

TEST(Formulas, AreFoundAtAnyPlaceInALineOfNumbers) {
  for (std::size_t digits = 1; digits < 40; ++digits) {
    for (const char* formula : {"-1-1", "=1", "-1+1", "--1"}) {
      const std::string number(digits, '7');
      const auto table = [&](const char* guard) {
        return fmt::format("x,y\n1,2\n{0},{1}{2}\n{1}{2},{0}\n1.0000000,2.0000000\n3,4\n", number,
                           guard, formula);
      };
      EXPECT_EQ(written(Table::parse(table(""), "t.csv"), {}), table("'"));
    }
  }
}

}  // namespace
}  // namespace posterity
