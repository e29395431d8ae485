// The assembler copies the shipped weights into the library, so it needs no files at run time.
#include "cluster/slots/model.h"

#ifdef __APPLE__
#define POSTERITY_SECTION "__TEXT,__const"
#define POSTERITY_SYMBOL(name) "_" name
#else
#define POSTERITY_SECTION ".rodata"
#define POSTERITY_SYMBOL(name) name
#endif

// clang-format off
#define POSTERITY_EMBED(name)                                                     \
  asm(".pushsection " POSTERITY_SECTION "\n"                                      \
      POSTERITY_SYMBOL("posterity_" #name "_begin") ":\n"                         \
      ".incbin \"" POSTERITY_MODELS_DIR "/" #name ".safetensors\"\n"              \
      POSTERITY_SYMBOL("posterity_" #name "_end") ":\n"                           \
      ".popsection");                                                             \
  extern "C" __attribute__((visibility("hidden"))) const char posterity_##name##_begin[], \
                                                              posterity_##name##_end[];
// clang-format on

POSTERITY_EMBED(general)
POSTERITY_EMBED(gaussian)

namespace posterity {

std::string_view shipped_model(std::string_view name) {
  if (name == "general") return {posterity_general_begin, posterity_general_end};
  if (name == "gaussian") return {posterity_gaussian_begin, posterity_gaussian_end};
  return {};
}

std::vector<std::string> ClusterModel::shipped() { return {"general", "gaussian"}; }

}  // namespace posterity
