#include "train/parameters.h"

#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>

#include <cmath>

namespace posterity {

at::Tensor borrow(const float* values, at::IntArrayRef shape) {
  return at::from_blob(const_cast<float*>(values), shape, at::TensorOptions(at::kFloat));
}

ParameterSource Parameters::creator(Random random) {
  return [this, random](const std::string& name, const std::vector<std::int64_t>& shape) {
    // Seeded by name, since compilers differ in the order in which they construct layers.
    Random stream = random;
    for (const char letter : name) stream = stream.split(static_cast<unsigned char>(letter));
    Tensor& tensor = values_[name];
    tensor = {shape,
              std::vector<float>(c10::multiply_integers(shape), name.ends_with(".gain") ? 1 : 0)};
    if (name.ends_with(".weight")) {
      const double bound = (name.ends_with("head.weight") ? 0.1 : 1.4) / std::sqrt(shape[0]);
      for (float& value : tensor.values) value = static_cast<float>(stream.uniform(-bound, bound));
    }
    leaves_[name] = borrow(tensor.values.data(), shape).set_requires_grad(true);
    return tensor.values.data();
  };
}

}  // namespace posterity
