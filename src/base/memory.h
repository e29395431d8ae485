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

/// For a block that has not yet been written to. It does nothing below a few megabytes.
inline void ask_for_large_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{2} << 20U;
  if (bytes < 2 * page) return;
  const std::size_t before = (page - reinterpret_cast<std::uintptr_t>(block) % page) % page;
  madvise(static_cast<char*>(block) + before, (bytes - before) / page * page, MADV_HUGEPAGE);
#endif
}

/// Before a block of hundreds of megabytes: gives back what was freed, of which glibc keeps up to
/// 64 MB that so large a block cannot reuse.
inline void make_room_for([[maybe_unused]] std::size_t bytes) {
#ifdef __GLIBC__
  constexpr std::size_t worth_the_time = std::size_t{256} << 20U;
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
