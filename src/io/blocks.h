// Formats many rows on several threads, holding only a few blocks of text at a time.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "base/context.h"
#include "posterity/table.h"
#include "table/body.h"

namespace posterity {

/// Sends to `sink`, in order and on the calling thread, what `append_rows(first, end, text)`
/// appends for each block of rows. The other threads format one round of blocks while the round
/// before it is being sent.
template <class AppendRows>
void write_blocks(Index rows, Index cells_per_row, const TextSink& sink,
                  const AppendRows& append_rows) {
  const Index block_rows = std::max<Index>(1, cells_per_block / std::max<Index>(1, cells_per_row));
  const Index blocks = (rows + block_rows - 1) / block_rows;
  const int threads = Context::threads();
  const std::thread::id caller = std::this_thread::get_id();
  const Index round = threads == 1 ? 1 : 4 * std::min(threads, 16);
  std::vector<std::string> texts(2 * round);
  Index sent = 0;
  const auto send_up_to = [&](Index end) {
    for (; sent < end; ++sent) sink(texts[sent % (2 * round)]);
  };
  for (Index first = 0; first < blocks; first += round) {
    const auto format_block = [&](Index b) {
      if (std::this_thread::get_id() == caller) send_up_to(first);
      // Neighbours in `texts` share a cache line, so each thread appends to a string of its own.
      std::string& slot = texts[(first + b) % (2 * round)];
      std::string text = std::move(slot);
      text.clear();
      const Index start = (first + b) * block_rows;
      append_rows(start, std::min(rows, start + block_rows), text);
      slot = std::move(text);
    };
    parallel_for(std::min(round, blocks - first), format_block);
    send_up_to(first);
  }
  send_up_to(blocks);
}

/// The same for what `append_row(i, text)` appends for each row i.
template <class AppendRow>
void write_rows(Index rows, Index cells_per_row, const TextSink& sink,
                const AppendRow& append_row) {
  write_blocks(rows, cells_per_row, sink, [&](Index first, Index end, std::string& text) {
    for (Index i = first; i < end; ++i) append_row(i, text);
  });
}

/// Room for any text of `put_number`.
inline constexpr int number_room = 32;

/// Writes the shortest text that reads back as `value`, and returns its end.
inline char* put_number(double value, char* at, char decimal = '.') {
  if (value >= 0 && value < 10 && value == static_cast<int>(value)) {
    *at = static_cast<char>('0' + static_cast<int>(value));
    return at + 1;
  }
  char* end = std::to_chars(at, at + number_room, value).ptr;
  if (decimal != '.') std::replace(at, end, '.', decimal);
  return end;
}

inline void append_number(double value, std::string& text, char decimal = '.') {
  std::array<char, number_room> digits{};
  text.append(digits.data(), put_number(value, digits.data(), decimal) - digits.data());
}

}  // namespace posterity
