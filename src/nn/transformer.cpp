#include "nn/transformer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "kernels/attention.h"
#include "posterity/errors.h"

namespace posterity {

TransformerShape read_transformer_shape(const Metadata& metadata) {
  const TransformerShape shape{.width = whole_entry(metadata, "width", 16, 2048, width_block),
                               .heads = whole_entry(metadata, "heads", 1, 32),
                               .hidden = whole_entry(metadata, "hidden", 16, 8192, width_block),
                               .blocks = whole_entry(metadata, "blocks", 1, 48)};
  if (shape.width % (shape.heads * key_block) != 0 || shape.head_width() > max_key_width / 2) {
    throw InputError(fmt::format("\"width\" over \"heads\" must be a multiple of {} up to {}",
                                 key_block, max_key_width / 2));
  }
  return shape;
}

float resting_reach(int head, int heads) {
  return heads == 1 ? -1.F
                    : -2.5F + 2.8F * static_cast<float>(head) / static_cast<float>(heads - 1);
}

struct Transformer::Scratch {
  Floats normal, projected, reach, head_queries, sinks, mixed, hidden;
};

Transformer::Transformer(const ParameterSource& source, const std::string& name,
                         const TransformerShape& shape)
    : shape_(shape) {
  const int width = shape.width;
  const int fed = shape.style == BlockStyle::gated ? 2 * shape.hidden : shape.hidden;
  for (int b = 0; b < shape.blocks; ++b) {
    const std::string block = fmt::format("{}.block{}.", name, b);
    std::optional<Linear> reach;
    if (shape.coordinates > 0) {
      reach.emplace(source, block + "reach", width, padded_width(shape.heads * shape.coordinates));
    }
    blocks_.push_back({{source, block + "attention_norm", width},
                       {source, block + "query", width, width},
                       {source, block + "key_value", width, 2 * width},
                       reach,
                       {source, block + "attention_exit", width, width},
                       {source, block + "feed_norm", width},
                       {source, block + "feed", width, fed},
                       {source, block + "feed_exit", shape.hidden, width}});
  }
}

// -g (x - x')^2 = 2 g x x' - g x'^2 - g x^2. So keys gain x' and x'^2, queries gain 2 g x and -g,
// and the sink's score rises by g x^2, which is the same as lowering all others by it.
std::vector<ContextCache::Head> Transformer::remember(const Block& block, const Tokens& context,
                                                      Scratch& scratch) const {
  const bool gated = shape_.style == BlockStyle::gated;
  if (gated) block.attention_norm.apply(context.states, scratch.normal);
  block.key_value.apply(gated ? scratch.normal : context.states, scratch.projected);

  const Index rows = std::ssize(context.states) / shape_.width;
  const Index line = (rows + key_block - 1) / key_block * key_block;
  const Index own = shape_.head_width();
  const Index dims = shape_.coordinates;
  std::vector<ContextCache::Head> heads(shape_.heads);
  for (Index h = 0; h < shape_.heads; ++h) {
    auto& [keys, values] = heads[h];
    keys.resize((own + 2 * dims) * line);
    values.resize(rows * own);
    for (Index i = 0; i < rows; ++i) {
      const float* projected = &scratch.projected[i * 2 * shape_.width + h * own];
      for (Index k = 0; k < own; ++k) keys[k * line + i] = projected[k];
      std::copy_n(projected + shape_.width, own, &values[i * own]);
      for (Index d = 0; d < dims; ++d) {
        const float x = context.coordinates[i * dims + d];
        keys[(own + d) * line + i] = x;
        keys[(own + dims + d) * line + i] = x * x;
      }
    }
  }
  return heads;
}

void Transformer::advance(const Block& block, const std::vector<ContextCache::Head>& heads,
                          Index count, Tokens& tokens, Scratch& s) const {
  const bool gated = shape_.style == BlockStyle::gated;
  const Index rows = std::ssize(tokens.states) / shape_.width;
  const Index own = shape_.head_width();
  const Index dims = shape_.coordinates;
  const Index key_width = own + 2 * dims;
  const Index reach_width = padded_width(shape_.heads * shape_.coordinates);

  if (gated) block.attention_norm.apply(tokens.states, s.normal);
  const Floats& input = gated ? s.normal : tokens.states;
  block.query.apply(input, s.projected);
  if (block.reach) {
    block.reach->apply(input, s.reach);
    for (int h = 0; h < shape_.heads; ++h) {
      const float resting = resting_reach(h, shape_.heads);
      for (Index i = 0; i < rows; ++i) {
        for (float& g : std::span(&s.reach[i * reach_width + h * dims], dims)) {
          g = std::min(g + resting, max_log_reach);
        }
      }
    }
    exponentiate(s.reach);
  }

  s.head_queries.resize(rows * key_width);
  s.sinks.resize(rows);
  s.mixed.resize(tokens.states.size());
  const float scale = 1 / std::sqrt(static_cast<float>(own));
  for (Index h = 0; h < shape_.heads; ++h) {
    for (Index i = 0; i < rows; ++i) {
      float* query = &s.head_queries[i * key_width];
      const float* projected = &s.projected[i * shape_.width + h * own];
      for (Index k = 0; k < own; ++k) query[k] = scale * projected[k];
      float sink = gated ? 0 : -1e30F;
      for (Index d = 0; d < dims; ++d) {
        const float g = s.reach[i * reach_width + h * dims + d];
        const float x = tokens.coordinates[i * dims + d];
        query[own + d] = 2 * g * x;
        query[own + dims + d] = -g;
        sink += g * x * x;
      }
      s.sinks[i] = sink;
    }
    attend({s.head_queries.data(), s.sinks.data(), heads[h].keys.data(), heads[h].values.data(),
            rows, count, key_width, own},
           s.mixed.data() + h * own, shape_.width);
  }
  block.attention_exit.apply(s.mixed, tokens.states, Finish::add);

  if (gated) {
    block.feed_norm.apply(tokens.states, s.normal);
    block.feed.apply(s.normal, s.projected);
    s.hidden.resize(rows * shape_.hidden);
    gate_rows(s.projected.data(), rows, shape_.hidden, s.hidden.data());
    block.feed_exit.apply(s.hidden, tokens.states, Finish::add);
  } else {
    block.attention_norm.apply(tokens.states, s.normal);
    block.feed.apply(s.normal, s.hidden, Finish::relu);
    block.feed_exit.apply(s.hidden, s.normal, Finish::add);
    block.feed_norm.apply(s.normal, tokens.states);
  }
}

ContextCache Transformer::read(Tokens& context, const ReadContext& options) const {
  constexpr Index part_rows = 256;
  const Index width = shape_.width;
  const Index dims = shape_.coordinates;
  ContextCache cache{.rows = std::ssize(context.states) / width};
  Scratch scratch;
  for (const Block& block : blocks_) {
    const auto& heads = cache.blocks.emplace_back(remember(block, context, scratch));
    if (cache.rows == 0 || (&block == &blocks_.back() && !options.finish)) continue;
    if (cache.rows <= part_rows) {
      advance(block, heads, cache.rows, context, scratch);
      continue;
    }
    const auto advance_part = [&](Index part) {
      const Index first = part * part_rows;
      const Index end = std::min(first + part_rows, cache.rows);
      const auto states = context.states.begin();
      const auto coordinates = context.coordinates.begin();
      Tokens tokens{{states + first * width, states + end * width},
                    {coordinates + first * dims, coordinates + end * dims}};
      Scratch own;
      advance(block, heads, cache.rows, tokens, own);
      std::ranges::copy(tokens.states, states + first * width);
    };
    parallel_for((cache.rows + part_rows - 1) / part_rows, options.threads, advance_part,
                 options.poll);
  }
  return cache;
}

void Transformer::answer(const ContextCache& cache, Tokens& queries) const {
  if (queries.states.empty()) return;
  Scratch scratch;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    advance(blocks_[b], cache.blocks[b], cache.rows, queries, scratch);
  }
}

}  // namespace posterity
