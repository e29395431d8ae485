// Linux hands out memory in large pages several times faster than in small ones, but often only
// when asked.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace posterity {

inline constexpr std::size_t large_page = std::size_t{2} << 20U;

inline std::size_t bytes_to_large_page(const void* block) {
  return (large_page - reinterpret_cast<std::uintptr_t>(block) % large_page) % large_page;
}

/// For a block that has not yet been written to. It does nothing below a few megabytes.
inline void ask_for_large_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < 2 * large_page) return;
  const std::size_t before = bytes_to_large_page(block);
  madvise(static_cast<char*>(block) + before, (bytes - before) / large_page * large_page,
          MADV_HUGEPAGE);
#endif
}

/// Before a very large block: gives back what was freed, which lies in pieces that so large a block
/// can seldom reuse.
inline void make_room_for([[maybe_unused]] std::size_t bytes) {
#ifdef __GLIBC__
  constexpr std::size_t worth_the_time = std::size_t{32} << 20U;
  if (bytes >= worth_the_time) malloc_trim(0);
#endif
}

/// Reserves room for `count` elements in an empty string or vector.
template <class Container>
void reserve_large(Container& container, std::size_t count) {
  container.reserve(count);
  ask_for_large_pages(container.data(), count * sizeof(*container.data()));
}

}  // namespace posterity
