#include "train/tabular_network.h"

#include <ATen/TensorOperators.h>

#include <algorithm>

#include "train/transformer.h"

namespace posterity {
namespace {

using Examples = std::span<const TabularExample* const>;

/// One part of each example's queries, in the given shape.
at::Tensor gather(const Parameters& parameters, Examples examples, Floats EncodedQueries::* part,
                  at::IntArrayRef shape) {
  Floats all;
  for (const TabularExample* example : examples) {
    all.insert(all.end(), (example->queries.*part).begin(), (example->queries.*part).end());
  }
  return parameters.upload(all, shape);
}

/// Gates are examples by queries by components or classes by corrections.
at::Tensor corrected(const Parameters& parameters, Examples examples, const at::Tensor& gates,
                     Index outputs) {
  const Index count = gates.size(0);
  const Index queries = gates.size(1);
  const at::Tensor terms = gather(parameters, examples, &EncodedQueries::corrections,
                                  {count, queries, outputs, corrections});
  return gather(parameters, examples, &EncodedQueries::blend, {count, queries, outputs})
      .add((gates.slice(-1, 0, corrections) * terms).sum(-1), gate_unit);
}

// Only the answer's bucket and the two ends of the known range need their masses.
at::Tensor number_log_chances(const Parameters& parameters, Examples examples,
                              const at::Tensor& head) {
  enum : std::uint8_t {
    left,
    right,
    lowest,
    highest,
    error,
    is_below,
    is_above,
    own_pile,
    piled,
    size
  };
  Floats values;
  for (const TabularExample* example : examples) {
    const TargetBuckets& buckets = example->table.learners().buckets();
    for (Index i = 0; i < std::ssize(example->answers); ++i) {
      const int answer = example->answers[i];
      values.insert(
          values.end(),
          {buckets.latent[answer], buckets.latent[answer + 1], buckets.latent[buckets.lowest],
           buckets.latent[buckets.highest + 1], example->queries.errors[i],
           answer < buckets.lowest ? 1.0F : 0.0F, answer > buckets.highest ? 1.0F : 0.0F,
           share_of(example->queries.point_masses[i], answer),
           total_share(example->queries.point_masses[i])});
    }
  }
  const at::Tensor facts = parameters.upload(values, {head.size(0), head.size(1), size});
  const auto fact = [&](int index) { return facts.slice(-1, index, index + 1); };
  const auto limited = [](const at::Tensor& x) {
    return x.clamp(-NumberHead::limit, NumberHead::limit);
  };
  const auto resting = [&](const auto& constants) {
    return parameters.upload({constants.begin(), constants.end()}, {NumberHead::components});
  };

  const at::Tensor parts = head.slice(-1, 0, NumberHead::tilt_below)
                               .unflatten(-1, {NumberHead::components, NumberHead::per_component});
  const at::Tensor centres = corrected(parameters, examples, parts, 1);
  const at::Tensor scales = fact(error) * limited(parts.select(-1, NumberHead::log_scale) +
                                                  resting(NumberHead::resting_log_scales))
                                              .exp();
  const at::Tensor weights =
      limited(parts.select(-1, NumberHead::log_weight) + resting(NumberHead::resting_log_weights))
          .exp();
  // The logistic mass between a and b is s(b) s(-a) (1 - e^(a - b)), which cancels nowhere.
  const auto between = [&](int low, int high) {
    return ((fact(high) - centres) / scales).sigmoid() *
           ((centres - fact(low)) / scales).sigmoid() *
           -((fact(low) - fact(high)) / scales).expm1();
  };
  const auto mixed = [&](const at::Tensor& masses) { return (weights * masses).sum(-1, true); };
  const auto output = [&](int index) { return head.slice(-1, index, index + 1); };
  const at::Tensor below = limited(output(NumberHead::tilt_below));
  const at::Tensor above = limited(output(NumberHead::tilt_above));
  const at::Tensor total =
      mixed(between(lowest, highest) + below.exp() * ((fact(lowest) - centres) / scales).sigmoid() +
            above.exp() * ((centres - fact(highest)) / scales).sigmoid());
  const at::Tensor smooth =
      mixed(between(left, right)) * (below * fact(is_below) + above * fact(is_above)).exp() / total;
  const at::Tensor odds =
      limited(output(NumberHead::pile_odds) + NumberHead::resting_pile_odds).exp();
  const at::Tensor unpiled = 1 - fact(piled) + NumberHead::least_unpiled;
  const at::Tensor mass =
      (unpiled * smooth + odds * fact(own_pile)) / (unpiled + odds * fact(piled));
  return (mass + NumberHead::floor).log().squeeze(-1);
}

at::Tensor class_log_chances(const Parameters& parameters, Examples examples,
                             const at::Tensor& states) {
  const Index count = states.size(0);
  const Index queries = states.size(1);
  const Index classes = examples[0]->table.learners().num_classes();
  const at::Tensor own = gather(parameters, examples, &EncodedQueries::classes,
                                {count, queries, classes, class_features});
  const at::Tensor joined = apply_linear(parameters, "classes.own", own) +
                            apply_linear(parameters, "classes.block.row", states).unsqueeze(2);
  const at::Tensor gates =
      apply_linear(parameters, "classes.exit",
                   apply_linear(parameters, "classes.block.hidden", joined.relu()).relu());
  Floats answers;
  for (const TabularExample* example : examples) {
    answers.insert(answers.end(), example->answers.begin(), example->answers.end());
  }
  return corrected(parameters, examples, gates, classes)
      .log_softmax(-1)
      .gather(-1, parameters.upload(answers, {count, queries, 1}).to(at::kLong))
      .squeeze(-1);
}

}  // namespace

TabularExample make_example(const DataSet& draw, Index context, Random random) {
  const Index columns = draw.inputs.cols();
  const DataSet known{Matrix({draw.inputs.data(), context, columns}),
                      {draw.targets.begin(), draw.targets.begin() + context},
                      draw.num_classes,
                      draw.is_category};
  TabularExample example{TableEncoder(known, random)};
  const BaseLearners& learners = example.table.learners();
  example.queries = example.table.encode(
      learners.consult({draw.inputs.row(context).data(), draw.inputs.rows() - context, columns}));
  for (const double y : std::span(draw.targets).subspan(context)) {
    example.answers.push_back(
        draw.num_classes > 0
            ? static_cast<int>(y)
            : static_cast<int>(learners.buckets().buckets->find(learners.scale().units()(y))));
  }
  return example;
}

at::Tensor log_chances(const Parameters& parameters, const TransformerShape& shape,
                       Examples examples) {
  const bool numeric = examples[0]->table.learners().num_classes() == 0;
  const Index context = std::ssize(examples[0]->table.context()) / row_features;
  Floats values;
  for (const TabularExample* example : examples) {
    for (const Floats* rows : {&example->table.context(), &example->queries.rows}) {
      values.insert(values.end(), rows->begin(), rows->end());
    }
  }
  const at::Tensor rows = parameters.upload(
      values, {std::ssize(examples), context + std::ssize(examples[0]->answers), row_features});
  const std::string embed = numeric ? "embed_numbers" : "embed_classes";
  const at::Tensor hidden = apply_product(parameters, embed + ".block.hidden", rows).relu();
  const TokenBatch tokens{
      .states = apply_linear(parameters, embed + ".straight", rows) +
                apply_product(parameters, embed + ".block.exit", hidden).to(at::kFloat),
      .context = context};
  const at::Tensor states =
      apply_norm(parameters, "norm", apply_transformer(parameters, "transformer", shape, tokens));
  if (!numeric) return class_log_chances(parameters, examples, states);
  return number_log_chances(
      parameters, examples,
      apply_linear(parameters, "numbers.exit", states) +
          apply_linear(parameters, "numbers.shortcut_exit", rows.slice(1, context)));
}

}  // namespace posterity
