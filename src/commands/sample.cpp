// `posterity sample`.
#include <fmt/format.h>

#include "base/stored.h"
#include "commands/commands.h"
#include "commands/steps.h"
#include "evaluate/report/draws.h"
#include "nn/recipe.h"

namespace posterity::cli {

void run_sample(SampleRequest request) {
  Destinations& to = request.to;
  if (paths_of(to).empty()) to.output = "-";
  check_paths({}, paths_of(to), request.source);
  request.options.sets = request.sets.value_or(to.report ? 12 : 1);
  const bool is_recipe = request.source.ends_with(".toml");
  const Metadata model =
      is_recipe ? parse_recipe(read_file(request.source, max_recipe_bytes), request.source).metadata
                : metadata_of(request.source);
  Draws draws;
  try {
    draws =
        is_recipe ? draw_sets(model, request.options) : draw_sets(request.source, request.options);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", request.source, error.what()));
  }

  std::vector<Output> outputs;
  if (to.output)
    outputs.push_back(
        table_output(*to.output, [&](const TextSink& sink) { write_csv(draws, sink); }));
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(draws))});
  if (to.json) outputs.push_back({"-", [&](const TextSink& sink) { write_json(draws, sink); }});
  write_outputs(outputs);
}

}  // namespace posterity::cli
