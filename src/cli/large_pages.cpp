// Gives the command's large blocks of memory large pages. A long table fills each of its arrays
// only once or twice, so that small pages would take a sixth of the time to be handed out.
#include <cstdlib>
#include <new>

#include "base/memory.h"

// Where only one of a pair is inlined, GCC takes malloc and free for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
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
