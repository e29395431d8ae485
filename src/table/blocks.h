// Formats many rows on several threads, holding only a few blocks of text at a time.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "posterity/table.h"

namespace posterity {

/// Sends to `sink`, in order, what `append_row(i, text)` appends for each row i.
template <class AppendRow>
void write_rows(Index rows, Index cells_per_row, int threads, const TextSink& sink,
                const AppendRow& append_row) {
  const Index block_rows = std::max<Index>(1, 100'000 / std::max<Index>(1, cells_per_row));
  const Index blocks = (rows + block_rows - 1) / block_rows;
  std::vector<std::string> texts(std::min<Index>(blocks, 4 * std::min(threads, 16)));
  for (Index first = 0; first < blocks; first += std::ssize(texts)) {
    const Index count = std::min(std::ssize(texts), blocks - first);
    parallel_for(count, threads, [&](Index b) {
      // Neighbours in `texts` share a cache line, so each thread appends to a string of its own.
      std::string text = std::move(texts[b]);
      text.clear();
      const Index start = (first + b) * block_rows;
      for (Index i = start; i < std::min(rows, start + block_rows); ++i) append_row(i, text);
      texts[b] = std::move(text);
    });
    for (Index b = 0; b < count; ++b) sink(texts[b]);
  }
}

/// The shortest text that reads back as `value`.
inline void append_number(double value, std::string& text, char decimal = '.') {
  if (value >= 0 && value < 10 && value == static_cast<int>(value)) {
    text += static_cast<char>('0' + static_cast<int>(value));
    return;
  }
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  if (decimal != '.') std::replace(digits.data(), end, '.', decimal);
  text.append(digits.data(), end);
}

}  // namespace posterity
