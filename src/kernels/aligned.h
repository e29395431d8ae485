#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace posterity {

/// Starts each block on a cache line, and writes nothing to elements that are given no value.
template <class T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t line{64};

  T* allocate(std::size_t count) { return static_cast<T*>(operator new(count * sizeof(T), line)); }
  void deallocate(T* values, std::size_t /*count*/) { operator delete(values, line); }
  void construct(T* /*place*/) {}
  bool operator==(const LineAllocator&) const = default;
};

/// A vector load from these never straddles two cache lines. Resizing leaves new entries unset.
using AlignedFloats = std::vector<float, LineAllocator<float>>;

}  // namespace posterity
