#include "posthoc/laplace/jacobian.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/eye.h>

#include <algorithm>

namespace posterity::posthoc {
namespace {

/// How many slices of `each` numbers make a temporary of moderate size.
std::int64_t slices_at_once(std::int64_t each) {
  return std::max<std::int64_t>(1, (std::int64_t{1} << 22) / each);
}

void accumulate(at::Tensor& total, const at::Tensor& term) {
  total = total.defined() ? total + term : term;
}

/// A weight and its bias have the same slopes, and share the work on them.
bool shares_slopes(const Jacobian& jacobian, std::size_t index) {
  return index + 1 < jacobian.blocks.size() &&
         jacobian.blocks[index].slopes.is_same(jacobian.blocks[index + 1].slopes);
}

std::int64_t width(const Jacobian& jacobian, const Block& block) {
  return block.slopes.defined() ? block.slopes.size(2) : jacobian.outputs.size(1);
}

/// For a layer that had one position in some batches and several in others.
Block written_out(const Jacobian& jacobian, const Block& block) {
  if (!block.inputs.defined()) return {jacobian.slopes(block)};
  return without_positions({jacobian.slopes(block).unsqueeze(3), block.inputs.unsqueeze(2)});
}

at::Tensor combine_block(const Jacobian& jacobian, const Block& block,
                         const at::Tensor& coefficients) {
  const at::Tensor slopes = jacobian.slopes(block);
  if (!block.inputs.defined()) return coefficients.flatten(0, 1).t().mm(slopes.flatten(0, 1));
  std::vector<at::Tensor> parts;
  for (const at::Tensor& some :
       coefficients.split(slices_at_once(jacobian.rows() * slopes.size(2)), 2)) {
    const at::Tensor mixed = some.mT().bmm(slopes).flatten(1);
    parts.push_back(mixed.t().mm(block.inputs).view({some.size(2), -1}));
  }
  return at::cat(parts);
}

/// The sum over rows of (g1' g2) x (a1 a2'), a Kronecker product.
at::Tensor gram_of_dense_layers(const Jacobian& jacobian, const Block& left, const Block& right) {
  const at::Tensor slopes = jacobian.slopes(left).mT().bmm(jacobian.slopes(right));
  const at::Tensor inputs = left.inputs.unsqueeze(2) * right.inputs.unsqueeze(1);
  return slopes.flatten(1)
      .t()
      .mm(inputs.flatten(1))
      .view({slopes.size(1), slopes.size(2), inputs.size(1), inputs.size(2)})
      .transpose(1, 2);
}

at::Tensor joint_covariance(const Jacobian& jacobian, const Block& block,
                            const at::Tensor& variances) {
  const std::int64_t rows = jacobian.rows();
  const at::Tensor slopes = jacobian.slopes(block).expand({rows, -1, -1});
  const std::int64_t size = rows * slopes.size(1);
  if (!block.inputs.defined()) {
    return (slopes * variances).flatten(0, 1).mm(slopes.flatten(0, 1).t());
  }
  const at::Tensor& inputs = block.inputs;
  const std::int64_t step = slices_at_once(rows * std::max(size, inputs.size(1)));
  at::Tensor total;
  for (std::int64_t begin = 0; begin < slopes.size(2); begin += step) {
    const at::Tensor some = slopes.slice(2, begin, begin + step);
    const at::Tensor between =
        (variances.slice(0, begin, begin + step).unsqueeze(1) * inputs).matmul(inputs.t());
    accumulate(total, at::einsum("bko,obd,dlo->bkdl", {some, between, some}).reshape({size, size}));
  }
  return total;
}

/// g diag(spread) g', where `spread` is B or 1, by O or 1.
at::Tensor row_covariance(const Jacobian& jacobian, const Block& block, const at::Tensor& spread,
                          Covariance form) {
  const at::Tensor weights = spread.expand({jacobian.rows(), width(jacobian, block)});
  if (!block.slopes.defined() && jacobian.of_each_output()) {
    return form == Covariance::full ? weights.diag_embed() : weights;
  }
  const at::Tensor& shared = jacobian.directions.shared;
  const at::Tensor slopes =
      !block.slopes.defined() && shared.defined() ? shared.unsqueeze(0) : jacobian.slopes(block);
  if (form == Covariance::full) return (slopes * weights.unsqueeze(1)).matmul(slopes.mT());
  if (slopes.size(0) == 1) return weights.mm(slopes[0].square().t());
  return (slopes.square() * weights.unsqueeze(1)).sum(2);
}

}  // namespace

std::int64_t Jacobian::num_directions() const {
  if (directions.shared.defined()) return directions.shared.size(0);
  return directions.given.defined() ? directions.given.size(1) : outputs.size(1);
}

bool Jacobian::of_each_output() const {
  return !directions.given.defined() && !directions.probabilities.defined() &&
         !directions.shared.defined();
}

at::Tensor Jacobian::direction_matrix() const {
  if (directions.given.defined()) return directions.given;
  if (directions.shared.defined()) return directions.shared.expand({rows(), -1, -1});
  const at::Tensor& p = directions.probabilities;
  if (!p.defined()) return at::eye(outputs.size(1), outputs.options()).expand({rows(), -1, -1});
  return (p.sqrt().unsqueeze(2) * (at::eye(p.size(1), p.options()) - p.unsqueeze(1)))
      .to(outputs.scalar_type());
}

at::Tensor Jacobian::slopes(const Block& block) const {
  return block.slopes.defined() ? block.slopes : direction_matrix();
}

std::int64_t Jacobian::num_columns(const Block& block) const {
  if (block.tokens.defined()) return width(*this, block) / block.tokens.size(1) * block.vocabulary;
  return width(*this, block) * (block.inputs.defined() ? block.inputs.size(1) : 1);
}

double Jacobian::size() const {
  double total = outputs.numel();
  for (const Block& block : blocks) {
    for (const at::Tensor& part : {block.slopes, block.inputs}) {
      total += part.defined() ? part.numel() : 0;
    }
  }
  return total;
}

Jacobian Jacobian::to(at::ScalarType type) const {
  const auto cast = [&](const at::Tensor& part) { return part.defined() ? part.to(type) : part; };
  Jacobian result{cast(outputs),
                  {cast(directions.given), directions.probabilities, cast(directions.shared)}};
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const bool shared = i > 0 && shares_slopes(*this, i - 1);
    Block block = blocks[i];
    block.slopes = shared ? result.blocks.back().slopes : cast(block.slopes);
    block.inputs = cast(block.inputs);
    result.blocks.push_back(std::move(block));
  }
  return result;
}

Block without_positions(const Block& block) {
  if (block.tokens.defined()) {
    const at::Tensor vectors = block.slopes.unflatten(2, {block.tokens.size(1), -1});
    const at::Tensor places = block.tokens.unsqueeze(1).unsqueeze(3).expand_as(vectors);
    return {vectors.new_zeros({vectors.size(0), vectors.size(1), block.vocabulary, vectors.size(3)})
                .scatter_add_(2, places, vectors)
                .flatten(2)};
  }
  if (block.transposed) {
    const at::Tensor slopes = block.has_positions() ? block.slopes : block.slopes.unsqueeze(3);
    const at::Tensor inputs = block.has_positions() ? block.inputs : block.inputs.unsqueeze(2);
    return {inputs.unsqueeze(1).matmul(slopes.mT()).flatten(2)};
  }
  if (!block.has_positions()) return block;
  if (!block.inputs.defined()) return {block.slopes.sum(3)};
  const at::Tensor product = block.slopes.flatten(1, 2).bmm(block.inputs.mT());
  return {product.view({block.slopes.size(0), block.slopes.size(1), -1})};
}

Jacobian join(const std::vector<Jacobian>& parts) {
  if (parts.size() == 1) return parts[0];
  const auto stacked = [&](const auto& pick) {
    std::vector<at::Tensor> tensors;
    tensors.reserve(parts.size());
    for (const Jacobian& part : parts) tensors.push_back(pick(part));
    return tensors[0].defined() ? at::cat(tensors) : at::Tensor();
  };
  Jacobian all{stacked([](const Jacobian& part) { return part.outputs; }),
               {stacked([](const Jacobian& part) { return part.directions.given; })}};
  for (std::size_t i = 0; i < parts[0].blocks.size(); ++i) {
    const Block& first = parts[0].blocks[i];
    const bool alike = std::ranges::all_of(parts, [&](const Jacobian& part) {
      return part.blocks[i].inputs.defined() == first.inputs.defined() &&
             part.blocks[i].slopes.defined() == first.slopes.defined();
    });
    if (!alike) {
      all.blocks.push_back({stacked(
          [&](const Jacobian& part) { return written_out(part, part.blocks[i]).slopes; })});
      continue;
    }
    all.blocks.push_back({stacked([&](const Jacobian& part) { return part.blocks[i].slopes; }),
                          stacked([&](const Jacobian& part) { return part.blocks[i].inputs; })});
  }
  return all;
}

at::Tensor columns_of(const Jacobian& jacobian, const Block& block, const at::Tensor& columns) {
  const at::Tensor slopes = jacobian.slopes(block);
  if (!block.inputs.defined()) return slopes.index_select(2, columns);
  const std::int64_t inputs = block.inputs.size(1);
  return slopes.index_select(2, columns.floor_divide(inputs)) *
         block.inputs.index_select(1, columns.remainder(inputs)).unsqueeze(1);
}

at::Tensor times(const Jacobian& jacobian, const at::Tensor& vectors) {
  at::Tensor total;
  std::int64_t offset = 0;
  for (const Block& block : jacobian.blocks) {
    const at::Tensor own = vectors.narrow(1, offset, jacobian.num_columns(block));
    offset += own.size(1);
    const bool plain = !block.slopes.defined() && jacobian.of_each_output();
    const at::Tensor slopes = plain ? at::Tensor() : jacobian.slopes(block);
    if (!block.inputs.defined()) {
      accumulate(total, plain ? own.t().expand({jacobian.rows(), -1, -1}) : slopes.matmul(own.t()));
      continue;
    }
    const std::int64_t each = std::max(jacobian.rows() * width(jacobian, block), own.size(1));
    std::vector<at::Tensor> parts;
    for (const at::Tensor& some : own.split(slices_at_once(each))) {
      const at::Tensor moved = block.inputs.mm(some.reshape({-1, block.inputs.size(1)}).t())
                                   .view({jacobian.rows(), some.size(0), -1})
                                   .mT();
      parts.push_back(plain ? moved : slopes.bmm(moved));
    }
    accumulate(total, at::cat(parts, 2));
  }
  return total;
}

at::Tensor combine_rows(const Jacobian& jacobian, const at::Tensor& coefficients) {
  std::vector<at::Tensor> parts;
  parts.reserve(jacobian.blocks.size());
  for (const Block& block : jacobian.blocks) {
    parts.push_back(combine_block(jacobian, block, coefficients));
  }
  return at::cat(parts, 1);
}

void add_gram(const Jacobian& jacobian, const at::Tensor& total) {
  std::int64_t top = 0;
  for (const Block& left : jacobian.blocks) {
    const at::Tensor band = total.narrow(0, top, jacobian.num_columns(left));
    std::int64_t offset = 0;
    for (const Block& right : jacobian.blocks) {
      if (offset > top) break;
      const at::Tensor tile = band.narrow(1, offset, jacobian.num_columns(right));
      offset += tile.size(1);
      if (!left.inputs.defined()) {
        tile.add_(combine_block(jacobian, right, jacobian.slopes(left)));
      } else if (!right.inputs.defined()) {
        tile.add_(combine_block(jacobian, left, jacobian.slopes(right)).t());
      } else {
        const at::Tensor gram = gram_of_dense_layers(jacobian, left, right);
        tile.view(gram.sizes()).add_(gram);
      }
    }
    top += band.size(0);
  }
}

at::Tensor column_squares(const Jacobian& jacobian) {
  std::vector<at::Tensor> parts;
  const at::Tensor& p = jacobian.directions.probabilities;
  const at::Tensor& shared = jacobian.directions.shared;
  for (const Block& block : jacobian.blocks) {
    at::Tensor squares;
    if (block.slopes.defined() || !(p.defined() || shared.defined())) {
      squares = jacobian.slopes(block).square().sum(1);
    } else {
      squares = p.defined() ? (p * (1 - p)).to(jacobian.outputs.scalar_type())
                            : shared.square().sum(0).expand({jacobian.rows(), -1});
    }
    if (block.tokens.defined()) {
      squares = squares.reshape({block.tokens.numel(), -1});
      parts.push_back(squares.new_zeros({block.vocabulary, squares.size(1)})
                          .index_add_(0, block.tokens.flatten(), squares)
                          .flatten());
      continue;
    }
    parts.push_back(block.inputs.defined() ? squares.t().mm(block.inputs.square()).flatten()
                                           : squares.sum(0));
  }
  return at::cat(parts);
}

at::Tensor tangent_kernel(const Jacobian& left, const Jacobian& right) {
  const auto alike = [&](std::size_t i) {
    return left.blocks[i].inputs.defined() == right.blocks[i].inputs.defined();
  };
  at::Tensor total;
  at::Tensor between;  // Of the inputs, summed over the blocks that share slopes.
  for (std::size_t i = 0; i < left.blocks.size(); ++i) {
    const Block one = alike(i) ? left.blocks[i] : written_out(left, left.blocks[i]);
    const Block other = alike(i) ? right.blocks[i] : written_out(right, right.blocks[i]);
    accumulate(between, one.inputs.defined()
                            ? one.inputs.mm(other.inputs.t()).unsqueeze(1).unsqueeze(3)
                            : left.outputs.new_ones({}));
    if (shares_slopes(left, i) && shares_slopes(right, i) && alike(i) && alike(i + 1)) continue;
    const at::Tensor slopes =
        left.slopes(one).flatten(0, 1).mm(right.slopes(other).flatten(0, 1).t());
    accumulate(total, slopes.view({left.rows(), -1, right.rows(), right.num_directions()}) *
                          std::exchange(between, {}));
  }
  return total;
}

at::Tensor covariance_of(const Jacobian& jacobian, Covariance form,
                         const std::vector<at::Tensor>& variances) {
  if (form == Covariance::joint && variances.empty()) {
    return tangent_kernel(jacobian, jacobian).flatten(2).flatten(0, 1);
  }
  at::Tensor total;
  at::Tensor spread;  // The variance of the layer's output, summed over its weight and bias.
  for (std::size_t i = 0; i < jacobian.blocks.size(); ++i) {
    const Block& block = jacobian.blocks[i];
    if (form == Covariance::joint) {
      accumulate(total, joint_covariance(jacobian, without_positions(block), variances[i]));
      continue;
    }
    if (block.tokens.defined()) {
      accumulate(spread, variances[i]
                             .view({block.vocabulary, -1})
                             .index_select(0, block.tokens.flatten())
                             .view({jacobian.rows(), -1}));
    } else if (!block.inputs.defined()) {
      accumulate(spread, variances.empty() ? jacobian.outputs.new_ones({1}) : variances[i]);
    } else {
      const at::Tensor squares = block.inputs.square();
      accumulate(spread, variances.empty() ? squares.sum(1, true) : squares.mm(variances[i].t()));
    }
    if (shares_slopes(jacobian, i)) continue;
    accumulate(total, row_covariance(jacobian, block, std::exchange(spread, {}), form));
  }
  return total.contiguous();
}

at::Tensor covariance_of(const at::Tensor& features, Covariance form) {
  if (form == Covariance::diagonal) return features.square().sum(2);
  const at::Tensor rows = form == Covariance::joint ? features.flatten(0, 1) : features;
  return rows.matmul(rows.mT());
}

}  // namespace posterity::posthoc
