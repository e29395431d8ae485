// Times core's transformer for bench/transformer.py, which gives PyTorch the same numbers.
//
// Each line of standard input is "MODEL CONTEXT QUERIES THREADS", where MODEL is a shipped model or
// a recipe, whose weights are then random. The answer is a line of JSON with the shape, the times,
// their floors and the shapes of some tensors, and then those tensors in the order of their names.
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/context.h"
#include "base/files.h"
#include "nn/recipe.h"
#include "nn/schedule.h"
#include "posterity/random.h"
#include "transformer_work.h"

namespace {

using namespace posterity;

struct Pass {
  std::string model;
  Index context = 0;
  Index queries = 0;
  int threads = 1;
};

Floats normals(Index count, double mean, double sd, Random& random) {
  Floats values(count);
  for (float& value : values) value = static_cast<float>(mean + sd * random.normal());
  return values;
}

/// The states of the queries, or of the context if there are none. Queries go to the threads in
/// parts, as they do in a model.
Floats run(const Transformer& transformer, const TransformerShape& shape, const Tokens& all,
           const Pass& pass) {
  const auto some = [&](Index first, Index end) {
    return Tokens{
        {all.states.begin() + first * shape.width, all.states.begin() + end * shape.width},
        {all.coordinates.begin() + first * shape.coordinates,
         all.coordinates.begin() + end * shape.coordinates}};
  };
  const Context on(pass.threads);
  Tokens context = some(0, pass.context);
  const ContextCache cache = transformer.read(context, {.finish = pass.queries == 0});
  if (pass.queries == 0) return context.states;
  Floats states(pass.queries * shape.width);
  for_query_parts(pass.queries, [&](Index first, Index count) {
    Tokens queries = some(pass.context + first, pass.context + first + count);
    transformer.answer(cache, queries);
    std::ranges::copy(queries.states, &states[first * shape.width]);
  });
  return states;
}

void measure(const Pass& pass) {
  const bool shipped = !shipped_model(pass.model).empty();
  TensorFile file;
  if (shipped) {
    file = decode_safetensors(shipped_model(pass.model));
  } else {
    file.metadata = parse_recipe(read_file(pass.model, mebibyte), pass.model).metadata;
  }
  TransformerShape shape = read_transformer_shape(file.metadata);
  const std::string architecture = text_entry(file.metadata, "architecture");
  if (architecture == "pfn")
    shape.coordinates = std::stoi(text_entry(file.metadata, "max_columns"));
  if (architecture == "rows") shape.style = BlockStyle::classic;

  Random random(1);
  Tensors tensors;
  const auto source = [&](const std::string& name, const std::vector<std::int64_t>& sizes) {
    if (!tensors.contains(name)) {
      const bool matrix = sizes.size() == 2;
      tensors[name] = shipped ? file.tensors.at(name)
                              : Tensor{sizes, normals(sizes[0] * (matrix ? sizes[1] : 1),
                                                      name.ends_with("gain") ? 1 : 0,
                                                      1 / std::sqrt(sizes[0]), random)};
    }
    return tensors[name].values.data();
  };
  const Index rows = pass.context + pass.queries;
  const Tokens tokens{normals(rows * shape.width, 0, 1, random),
                      normals(rows * shape.coordinates, 0, 1, random)};
  tensors["states"] = {{rows, shape.width}, tokens.states};
  tensors["coordinates"] = {{rows, shape.coordinates}, tokens.coordinates};
  tensors["resting"].shape = {shape.heads};
  for (int h = 0; h < shape.heads; ++h) {
    tensors["resting"].values.push_back(resting_reach(h, shape.heads));
  }

  nlohmann::json answer{{"heads", shape.heads},
                        {"blocks", shape.blocks},
                        {"gated", shape.style == BlockStyle::gated},
                        {"max_log_reach", max_log_reach}};
  for (const auto& [name, arithmetic] :
       {std::pair{"float32", Arithmetic::float32}, {"bfloat16", Arithmetic::bfloat16}}) {
    if (arithmetic == Arithmetic::bfloat16 && !has_bfloat16()) continue;
    const Transformer transformer(source, "transformer", shape, arithmetic);
    Floats states;
    const auto work = [&] { states = run(transformer, shape, tokens, pass); };
    answer["seconds"][name] = least_seconds(pass.threads, work);
    answer["floor"][name] =
        transformer_work(shape, pass.context, pass.queries, arithmetic).floor_seconds() /
        pass.threads;
    tensors[name] = {{std::ssize(states) / shape.width, shape.width}, states};
  }
  for (const auto& [name, tensor] : tensors) answer["tensors"][name] = tensor.shape;
  std::cout << answer << '\n';
  for (const auto& [name, tensor] : tensors) {
    std::cout.write(reinterpret_cast<const char*>(tensor.values.data()),
                    std::ssize(tensor.values) * Index{sizeof(float)});
  }
  std::cout.flush();
}

}  // namespace

int main() {
  for (Pass pass; std::cin >> pass.model >> pass.context >> pass.queries >> pass.threads;) {
    measure(pass);
  }
}
