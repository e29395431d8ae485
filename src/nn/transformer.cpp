#include "nn/transformer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "nn/schedule.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

/// A tile's intermediate results, in memory that each thread keeps between calls.
struct Scratch {
  explicit Scratch(const TransformerShape& shape) {
    const Index widest = 2 * std::max(shape.width, shape.hidden);
    const Index reaches = padded_width(shape.heads * shape.coordinates);
    thread_local AlignedFloats room;
    room.resize(std::max(std::ssize(room), (shape.width + widest + reaches) * tile_tokens));
    normal = room.data();
    projected = normal + shape.width * tile_tokens;
    reach = projected + widest * tile_tokens;
  }

  float* normal;
  float* projected;
  float* reach;
};

}  // namespace

TransformerShape read_transformer_shape(const Metadata& metadata) {
  const TransformerShape shape{.width = whole_entry(metadata, "width", 16, 2048, width_block),
                               .heads = whole_entry(metadata, "heads", 1, 32),
                               .hidden = whole_entry(metadata, "hidden", 16, 8192, width_block),
                               .blocks = whole_entry(metadata, "blocks", 1, 48)};
  if (shape.width % (shape.heads * key_block) != 0 || shape.head_width() > max_head_width) {
    throw InputError(fmt::format("\"width\" over \"heads\" must be a multiple of {} up to {}",
                                 key_block, max_head_width));
  }
  // A checkpoint of more would pass the limit on a model file's size.
  if (shape.blocks * shape.width * (4.0 * shape.width + 3.0 * shape.hidden) > 2.5e8) {
    throw InputError(R"("width", "hidden" and "blocks" make more than 250 million weights)");
  }
  return shape;
}

float resting_reach(int head, int heads) {
  return heads == 1 ? -1.F
                    : -2.5F + 2.8F * static_cast<float>(head) / static_cast<float>(heads - 1);
}

struct Transformer::Tile {
  /// Takes the rows from `from` on.
  void load(const TransformerShape& shape, const Tokens& all, Index from) {
    first = from;
    count = std::min(tile_tokens, std::ssize(all.states) / shape.width - first);
    tokens = padded_width(static_cast<int>(count));
    states.resize(shape.width * tile_tokens);
    coordinates.resize(shape.coordinates * tile_tokens);
    rows_to_tile(&all.states[first * shape.width], count, shape.width, states.data());
    rows_to_tile(all.coordinates.data() + first * shape.coordinates, count, shape.coordinates,
                 coordinates.data());
  }

  void store(const TransformerShape& shape, Tokens& all) const {
    tile_to_rows(states.data(), count, shape.width, &all.states[first * shape.width]);
  }

  Index first = 0;
  Index count = 0;
  Index tokens = 0;  ///< With padding.
  AlignedFloats states;
  AlignedFloats coordinates;
};

Transformer::Transformer(const ParameterSource& source, const std::string& name,
                         const TransformerShape& shape, Arithmetic arithmetic)
    : shape_(shape), arithmetic_(arithmetic) {
  const int width = shape.width;
  const int fed = shape.style == BlockStyle::gated ? 2 * shape.hidden : shape.hidden;
  for (int b = 0; b < shape.blocks; ++b) {
    const std::string block = fmt::format("{}.block{}.", name, b);
    std::optional<TileLinear> reach;
    if (shape.coordinates > 0) {
      reach.emplace(source, block + "reach", width, padded_width(shape.heads * shape.coordinates));
    }
    blocks_.push_back({{source, block + "attention_norm", width},
                       {source, block + "query", width, width, arithmetic},
                       {source, block + "key_value", width, 2 * width, arithmetic},
                       reach,
                       {source, block + "attention_exit", width, width, arithmetic},
                       {source, block + "feed_norm", width},
                       {source, block + "feed", width, fed, arithmetic},
                       {source, block + "feed_exit", shape.hidden, width, arithmetic}});
  }
}

void Transformer::remember(const Block& block, const Tile& tile,
                           std::vector<HeadMemory>& heads) const {
  const Scratch s(shape_);
  const bool gated = shape_.style == BlockStyle::gated;
  if (gated) block.attention_norm.apply(tile.states.data(), tile.tokens, s.normal);
  block.key_value.apply(gated ? s.normal : tile.states.data(), tile.tokens, s.projected);
  for (Index h = 0; h < shape_.heads; ++h) {
    const float* keys = s.projected + h * shape_.head_width() * tile_tokens;
    heads[h].keep(tile.first, tile.tokens, keys, keys + shape_.width * tile_tokens);
  }
}

void Transformer::advance(Index number, const ContextCache& cache, Tile& tile) const {
  const Scratch s(shape_);
  const Block& block = blocks_[number];
  const bool gated = shape_.style == BlockStyle::gated;
  const Index tokens = tile.tokens;
  float* states = tile.states.data();

  if (gated) block.attention_norm.apply(states, tokens, s.normal);
  const float* input = gated ? s.normal : states;
  block.query.apply(input, tokens, s.projected);
  if (block.reach) block.reach->apply(input, tokens, s.reach);
  for (int h = 0; h < shape_.heads; ++h) {
    const Index own = h * shape_.head_width() * tile_tokens;
    attend({.queries = s.projected + own,
            .reaches = s.reach + h * shape_.coordinates * tile_tokens,
            .coordinates = tile.coordinates.data(),
            .tokens = tokens,
            .dims = shape_.coordinates,
            .resting_reach = resting_reach(h, shape_.heads),
            .sink = gated},
           cache.blocks[number][h], cache.places, s.normal + own);
  }
  block.attention_exit.apply(s.normal, tokens, states, Finish::add);

  if (gated) {
    block.feed_norm.apply(states, tokens, s.normal);
    block.feed.apply(s.normal, tokens, s.projected);
    gate_tile(s.projected, {shape_.hidden, tokens});
    block.feed_exit.apply(s.projected, tokens, states, Finish::add);
  } else {
    block.attention_norm.apply(states, tokens, states);
    block.feed.apply(states, tokens, s.projected, Finish::relu);
    block.feed_exit.apply(s.projected, tokens, states, Finish::add);
    block.feed_norm.apply(states, tokens, states);
  }
}

ContextCache Transformer::read(Tokens& context, const ReadContext& options) const {
  const Index rows = std::ssize(context.states) / shape_.width;
  const Index blocks = shape_.blocks;
  ContextCache cache{.blocks = std::vector<std::vector<HeadMemory>>(blocks),
                     .places = {context.coordinates.data(), rows, shape_.coordinates}};
  for (auto& heads : cache.blocks) {
    for (int h = 0; h < shape_.heads; ++h) {
      heads.emplace_back(rows, shape_.head_width(), arithmetic_);
    }
  }
  // A stage takes a tile through one block, and then finds its keys and values in the next.
  std::vector<Tile> tiles((rows + tile_tokens - 1) / tile_tokens);
  const auto work = [&](Index stage, Index t) {
    if (stage == 0) tiles[t].load(shape_, context, t * tile_tokens);
    if (stage > 0) advance(stage - 1, cache, tiles[t]);
    if (stage < blocks) remember(blocks_[stage], tiles[t], cache.blocks[stage]);
    if (stage == blocks) tiles[t].store(shape_, context);
  };
  // Below this many products, about 0.2 ms, a further thread costs what it saves.
  constexpr Index least_shared = 10'000'000;
  const Index stages = options.finish ? blocks + 1 : blocks;
  const Index products =
      (stages - 1) * rows * shape_.width * (4 * shape_.width + 3 * shape_.hidden + 3 * rows);
  run_stages(stages, std::ssize(tiles), products < least_shared ? 1 : Context::threads(), work);
  return cache;
}

void Transformer::answer(const ContextCache& cache, Tokens& queries) const {
  Tile tile;
  for (Index first = 0; first < std::ssize(queries.states) / shape_.width; first += tile_tokens) {
    tile.load(shape_, queries, first);
    for (Index b = 0; b < shape_.blocks; ++b) advance(b, cache, tile);
    tile.store(shape_, queries);
  }
}

}  // namespace posterity
