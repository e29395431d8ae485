// libFuzzer's entry points, for the target that POSTERITY_FUZZ_TARGET names.
#include <algorithm>
#include <cstdint>

#include "fuzz/targets/targets.h"

namespace fuzz = posterity::fuzz;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  fuzz::accepts([&] { fuzz::POSTERITY_FUZZ_TARGET.run({data, size}); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  const fuzz::Target& target = fuzz::POSTERITY_FUZZ_TARGET;
  if (target.mutate == nullptr) return LLVMFuzzerMutate(data, size, max_size);
  const auto scramble = [](std::string& bytes) {
    const std::size_t before = bytes.size();
    bytes.resize(before + 32);
    bytes.resize(LLVMFuzzerMutate(bytes.data(), before, bytes.size()));
  };
  fuzz::Mutation mutation{posterity::Random(seed), scramble};
  return fuzz::mutated(target, {data, size}, mutation).copy(data, max_size);
}
// NOLINTEND(readability-identifier-naming)
