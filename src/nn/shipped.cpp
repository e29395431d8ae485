// The assembler copies the shipped weights into the library, so it needs no files at run time.
#include "nn/model_file.h"

#ifdef __APPLE__
#define POSTERITY_SECTION "__TEXT,__const"
#define POSTERITY_SYMBOL(name) "_" name
#else
#define POSTERITY_SECTION ".rodata"
#define POSTERITY_SYMBOL(name) name
#endif

// clang-format off
#define POSTERITY_EMBED(name, file)                                               \
  asm(".pushsection " POSTERITY_SECTION "\n"                                      \
      POSTERITY_SYMBOL("posterity_" #name "_begin") ":\n"                         \
      ".incbin \"" POSTERITY_MODELS_DIR "/" file ".safetensors\"\n"               \
      POSTERITY_SYMBOL("posterity_" #name "_end") ":\n"                           \
      ".popsection");                                                             \
  extern "C" __attribute__((visibility("hidden"))) const char posterity_##name##_begin[], \
                                                              posterity_##name##_end[];
// clang-format on

POSTERITY_EMBED(general, "general")
POSTERITY_EMBED(gaussian, "gaussian")
POSTERITY_EMBED(gp, "gp")
POSTERITY_EMBED(gp_hyper, "gp-hyper")
POSTERITY_EMBED(bnn, "bnn")
POSTERITY_EMBED(objective, "objective")
POSTERITY_EMBED(tabular, "tabular")

namespace posterity {

std::string_view shipped_model(std::string_view name) {
  if (name == "general") return {posterity_general_begin, posterity_general_end};
  if (name == "gaussian") return {posterity_gaussian_begin, posterity_gaussian_end};
  if (name == "gp") return {posterity_gp_begin, posterity_gp_end};
  if (name == "gp-hyper") return {posterity_gp_hyper_begin, posterity_gp_hyper_end};
  if (name == "bnn") return {posterity_bnn_begin, posterity_bnn_end};
  if (name == "objective") return {posterity_objective_begin, posterity_objective_end};
  if (name == "tabular") return {posterity_tabular_begin, posterity_tabular_end};
  return {};
}

}  // namespace posterity
