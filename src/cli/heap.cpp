// The command's heap. The system takes about as long to hand out a page as we take to fill it, so
// the pages are large, and freed ones are used again. The library leaves this to its host.
#include <cstdlib>
#include <new>

#include "base/memory.h"

#ifdef __GLIBC__
namespace {

/// Takes blocks of up to 32 MB from the heap, which is seldom given back, and starts it with a
/// large page that holds all that a small table needs. Larger blocks would leave holes that count
/// against a cap on memory. Other threads keep heaps of their own, since to share one slows them by
/// a third.
[[gnu::constructor]] void prepare_heap() {
  using posterity::large_page;
  mallopt(M_MMAP_THRESHOLD, 16 * large_page);
  mallopt(M_TRIM_THRESHOLD, 32 * large_page);
  // Volatile, or the compiler would leave out blocks that are never used.
  static void* volatile block = nullptr;
  block = std::malloc(2 * large_page);
  const std::size_t before = posterity::bytes_to_large_page(block);
  posterity::ask_for_large_pages(block, 2 * large_page);
  std::free(block);
  block = std::malloc(before);
}

}  // namespace
#endif

// Where only one of a pair is inlined, GCC takes malloc and free for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  posterity::make_room_for(bytes);
  void* block = std::malloc(bytes == 0 ? 1 : bytes);
  if (block != nullptr) posterity::ask_for_large_pages(block, bytes);
  return block;
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* block = operator new(bytes, std::nothrow);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  std::free(block);
}
