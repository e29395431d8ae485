// A transformer without positions, in which context tokens see each other and queries see only the
// context. src/train/transformer.h is its twin for learning.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/attention.h"
#include "nn/layers.h"
#include "nn/model_file.h"

namespace posterity {

enum class BlockStyle : std::uint8_t {
  /// A norm before each part, a SiLU-gated feed-forward part, and attention that may go nowhere.
  gated,
  /// A norm after each part and a ReLU, as in the original transformer. It needs a context token.
  classic,
};

struct TransformerShape {
  int width = 0;
  int heads = 0;
  int hidden = 0;  ///< The width of the feed-forward part.
  int blocks = 0;
  /// If tokens have this many coordinates x, a head's scores gain -sum_d g_d (x_d - x'_d)^2, where
  /// the attending token sets each g_d. So attention starts out as a kernel smoother.
  int coordinates = 0;
  BlockStyle style = BlockStyle::gated;

  [[nodiscard]] int head_width() const { return width / heads; }
};

/// From the entries "width", "heads", "hidden" and "blocks". Throws InputError.
[[nodiscard]] TransformerShape read_transformer_shape(const Metadata& metadata);

/// The least multiple of `width_block` that holds `count`.
[[nodiscard]] constexpr int padded_width(int count) {
  return (count + width_block - 1) / width_block * width_block;
}

/// ln g of a head before a token changes it: from far-sighted in the first head to near-sighted.
[[nodiscard]] float resting_reach(int head, int heads);

struct Tokens {
  Floats states;            ///< Rows by width.
  Floats coordinates = {};  ///< Rows by the shape's coordinates.
};

/// All that a query needs of the context: the keys and values of each head of each block.
struct ContextCache {
  std::vector<std::vector<HeadMemory>> blocks;
  KeyPlaces places;
};

struct ReadContext {
  /// Whether the context's own states are wanted. If not, they are left as they were.
  bool finish = false;
};

class Transformer {
 public:
  /// Its parameters are named NAME.block0.query.weight and so on. The arithmetic is that of the
  /// large products. States, norms, softmaxes and all that depends on coordinates stay in float32.
  Transformer(const ParameterSource& source, const std::string& name, const TransformerShape& shape,
              Arithmetic arithmetic = Arithmetic::float32);

  /// Passes the context through the blocks. Threads change no bit of the result.
  [[nodiscard]] ContextCache read(Tokens& context, const ReadContext& options = {}) const;
  /// Passes queries through the blocks, in place. No query changes a bit of another.
  void answer(const ContextCache& cache, Tokens& queries) const;

 private:
  struct Block {
    Norm attention_norm;
    TileLinear query;
    TileLinear key_value;
    std::optional<TileLinear> reach;
    TileLinear attention_exit;
    Norm feed_norm;
    TileLinear feed;
    TileLinear feed_exit;
  };
  /// Some tokens, as the kernels take them.
  struct Tile;

  void remember(const Block& block, const Tile& tile, std::vector<HeadMemory>& heads) const;
  void advance(Index number, const ContextCache& cache, Tile& tile) const;

  TransformerShape shape_;
  Arithmetic arithmetic_;
  std::vector<Block> blocks_;
};

}  // namespace posterity
