#pragma once

#include <map>
#include <string>
#include <vector>

#include "nn/recipe.h"
#include "train/parameters.h"

namespace posterity {

/// AdamW, and Muon for the transformer's matrices if the recipe says so. The gradient's length is
/// clipped to one.
class Optimiser {
 public:
  Optimiser(const Recipe& recipe, const Parameters& parameters);

  /// Uses up the gradient. One that is not finite changes nothing, and gives false.
  /// `number` counts from 1 after each `restart`.
  bool step(std::int64_t number, double rate);
  void restart();

  /// Adds the moments to `tensors`.
  void save(Tensors& tensors) const;
  void load(const Tensors& tensors);

 private:
  /// Matrices of one shape, which are orthogonalised together.
  struct Stack {
    std::vector<at::Tensor> weights, gradients;
    at::Tensor momentum;
  };
  void move(const Stack& stack, double rate, double clip) const;

  double weight_decay_;
  Compute compute_;
  std::vector<at::Tensor> all_gradients_;
  std::vector<at::Tensor> weights_, gradients_, first_, second_;  ///< AdamW's.
  std::map<std::vector<std::int64_t>, Stack> stacks_;
  std::map<std::string, at::Tensor> moments_;
};

}  // namespace posterity
