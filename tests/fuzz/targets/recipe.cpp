// A recipe, as `posterity sample` and `posterity train` read it.
#include "nn/recipe.h"

#include "evaluate/draws.h"
#include "fuzz/targets/targets.h"

namespace posterity::fuzz {
namespace {

void run(std::string_view bytes) {
  const Recipe read = parse_recipe(std::string(bytes), "fuzz.toml");
  require(!read.stages.empty(), "a recipe has a stage");
  // The tabular prior loads the shipped models, which would take up nearly all the time.
  if (text_entry(read.metadata, "architecture") != "pfn" && !is_for_clustering(read.metadata))
    return;
  require(draw_sets(read.metadata, {.rows = 4}).sets.size() == 1, "one set is drawn");
}

}  // namespace

const Target recipe{run};

}  // namespace posterity::fuzz
