#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace posterity {

/// Reserves room for `count` elements in a string or a vector. Where that is megabytes, it asks for
/// large pages, which Linux hands out several times faster than as many small ones.
template <class Container>
void reserve_large(Container& container, std::size_t count) {
  container.reserve(count);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{2} << 20U;
  char* start = reinterpret_cast<char*>(container.data());
  const std::size_t bytes = count * sizeof(*container.data());
  const std::size_t before = (page - reinterpret_cast<std::uintptr_t>(start) % page) % page;
  if (bytes >= 2 * page) madvise(start + before, (bytes - before) / page * page, MADV_HUGEPAGE);
#endif
}

}  // namespace posterity
