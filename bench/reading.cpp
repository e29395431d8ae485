// Reading and writing a table of a million rows by five columns on one core, beside the floors that
// its bytes and numbers set. It prints a Markdown table.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "base/memory.h"
#include "base/parse_number.h"
#include "io/csv/plain_number.h"
#include "peak.h"
#include "posterity/random.h"
#include "posterity/table.h"

namespace posterity {
namespace {

using peak::best_seconds;
using peak::detail::keep;

constexpr Index rows = 1'000'000;
constexpr Index columns = 5;
constexpr int trials = 10;

// Numbers with five decimals around 0, 8 and 20, so that neither sign nor length can be foreseen.
std::string make_text() {
  Random random(1);
  std::string text = "a,b,c,d,e\n";
  for (Index i = 0; i < rows; ++i) {
    const Index group = random.below(columns);
    for (Index j = 0; j < columns; ++j) {
      const double value = random.normal() + (j != group ? 0 : j == 0 ? 20 : 8);
      text += fmt::format("{}{}", std::round(value * 1e5) / 1e5, j + 1 < columns ? ',' : '\n');
    }
  }
  return text;
}

// For the system to hand out that much memory, in the largest pages that it will.
double seconds_to_claim(std::size_t bytes) {
  return best_seconds(trials, [&] {
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ask_for_large_pages(block, bytes);
    for (std::size_t at = 0; at < bytes; at += 4096) static_cast<volatile char*>(block)[at] = 1;
    munmap(block, bytes);
  });
}

double seconds_to_copy(const std::string& text) {
  std::string copy = text;
  return best_seconds(trials, [&] { keep(std::memcpy(copy.data(), text.data(), text.size())); });
}

// For `parse` on as many numbers as the table has, if they lie in the cache at known places.
double seconds_to_parse(const std::string& text, const auto& parse) {
  constexpr Index count = 50'000;
  std::vector<const char*> starts;
  for (std::size_t at = text.find('\n'); std::ssize(starts) < count;) {
    starts.push_back(&text[at + 1]);
    at = text.find_first_of(",\n", at + 1);
  }
  std::vector<double> values(count);
  const double seconds = best_seconds(10 * trials, [&] {
    for (Index i = 0; i < count; ++i) values[i] = parse(starts[i]);
    keep(values.data());
  });
  return seconds * rows * columns / count;
}

void show(std::string_view step, double seconds, double floor = 0) {
  fmt::print("| {} | {:.0f} | {} |\n", step, 1000 * seconds,
             floor > 0 ? fmt::format("{:.1f}", seconds / floor) : "");
}

void time_reading(const std::string& text, const std::filesystem::path& path) {
  const double claim = seconds_to_claim(text.size() + sizeof(double) * rows * (columns + 1));
  const double copy = seconds_to_copy(text);
  const double parse =
      seconds_to_parse(text, [](const char* at) { return read_plain_number(at, '.').cell.value; });
  const double floor = claim + copy + parse;
  show("Claiming memory for the text, the rows' places and the numbers", claim);
  show(fmt::format("Copying {:.0f} MB", static_cast<double>(text.size()) / 1e6), copy);
  show("Converting the numbers in a bare loop", parse);
  show("The same with fast_float, for comparison", seconds_to_parse(text, [](const char* at) {
         double value = 0;
         parse_number(at, at + 32, value);
         return value;
       }));
  show("**The floor of reading**", floor, floor);
  const auto read = [&] { keep(choose_columns(Table::read(path, {.threads = 1})).values.data()); };
  show("**Reading**", best_seconds(trials, read), floor);
}

void time_writing(const std::filesystem::path& path) {
  const Table table = Table::read(path, {.threads = 1});
  Random random(2);
  Matrix shares(rows, columns);
  for (double& share : std::span(shares.data(), rows * columns)) share = random.uniform();
  std::vector<AddedColumn> added;
  added.reserve(columns + 1);
  for (Index j = 0; j < columns; ++j) {
    added.push_back({fmt::format("p{}", j), [&, j](Index i) { return shares(i, j); }, true});
  }
  std::string text;
  write_csv(table, added, '.', [&](std::string_view piece) { text += piece; });
  const double floor = best_seconds(trials / 2, [&] { write_file(path, text); });
  show(fmt::format("**The floor of writing**: {:.0f} MB of ready text to the disk",
                   static_cast<double>(text.size()) / 1e6),
       floor, floor);
  const auto write = [&] {
    AtomicFile file(path);
    write_csv(table, added, '.', [&](std::string_view piece) { file.write(piece); });
    file.commit();
  };
  show("**Writing** each row with five probabilities", best_seconds(trials / 2, write), floor);
}

}  // namespace
}  // namespace posterity

int main() try {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("posterity-reading-{}.csv", getpid());
  const std::string text = posterity::make_text();
  posterity::write_file(path, text);
  fmt::print("| Step | Milliseconds | Times the floor |\n|---|---|---|\n");
  posterity::time_reading(text, path);
  posterity::time_writing(path);
  std::filesystem::remove(path);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
