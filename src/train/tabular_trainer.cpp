// Trains the tabular model by the log loss of held-out targets in tables from its prior.
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "predict/networks/tabular/features.h"
#include "predict/networks/tabular/model.h"
#include "predict/priors/table_prior.h"
#include "predict/priors/table_prior_mechanisms.h"
#include "train/tabular_network.h"
#include "train/trainers.h"

namespace posterity {
namespace {

/// This many tables share a task and a size, and pass through libtorch together.
constexpr int group_size = 4;

using Group = std::vector<std::shared_ptr<const TabularExample>>;

std::vector<const TabularExample*> addresses(const Group& group) {
  std::vector<const TabularExample*> examples(group.size());
  std::ranges::transform(group, examples.begin(), [](const auto& held) { return held.get(); });
  return examples;
}

class TabularTrainer final : public Trainer {
 public:
  explicit TabularTrainer(const TrainerSetup& setup)
      : card_(read_tabular_card(setup.recipe.metadata)),
        max_rows_(whole_entry(setup.recipe.metadata, "max_rows", 2, 65'535)),
        max_columns_(whole_entry(setup.recipe.metadata, "max_columns", 1, 1000)),
        queries_(whole_entry(setup.recipe.metadata, "queries", 1, 10'000)),
        parameters_(&setup.parameters),
        network_(read_transformer_shape(setup.recipe.metadata),
                 setup.parameters.creator(Random(setup.recipe.seed).split(0))),
        threads_(setup.threads) {
    name_tabular_features(setup.recipe.metadata);
  }

  [[nodiscard]] Lesson prepare(Share share, Random random) const override {
    return [this, sets = share.count, groups = draw_groups(share, random)] {
      return parameters_->add_gradient(std::ssize(groups), threads_, [&](Index g) {
        return log_chances(*parameters_, network_.shape(), addresses(groups[g]))
            .sum()
            .div(-sets * queries_);
      });
    };
  }

  [[nodiscard]] std::string validate(int sets, Random random) const override {
    const c10::NoGradGuard guard;
    std::array<double, 2> losses{};
    std::array<double, 2> counts{};
    double blend = 0;
    const auto add = [&](std::span<const TabularExample* const> group) {
      const int classes = group[0]->table.learners().num_classes();
      const int task = classes == 0 ? 0 : 1;
      losses[task] -= log_chances(*parameters_, network_.shape(), group).sum().item<double>();
      counts[task] += static_cast<double>(std::ssize(group) * queries_);
      for (const TabularExample* example : group) {
        for (Index i = 0; classes > 0 && i < queries_; ++i) {
          blend -= example->queries.blend[i * classes + example->answers[i]];
        }
      }
    };
    const int at_once = group_size * threads_;
    for (int first = 0; first < sets; first += at_once) {
      Context::poll();
      for (const Group& group : draw_groups({first, std::min(at_once, sets - first)}, random)) {
        add(addresses(group));
      }
    }
    for (double& count : counts) count = std::max(count, 1.0);
    return fmt::format("NLL of buckets {:.4f}, of classes {:.4f} (the blend's {:.4f})",
                       losses[0] / counts[0], losses[1] / counts[1], blend / counts[1]);
  }

 private:
  /// Groups take the two tasks in turn. Large tables are costly, and so are rare.
  [[nodiscard]] TabularExample draw(Index index, const Random& random) const {
    Random shared = random.split(0).split(index / group_size);
    const double size = shared.uniform();
    const Index rows =
        std::min<Index>(max_rows_, size < 0.1     ? log_uniform_count(2, 24, shared)
                                   : size < 0.985 ? log_uniform_count(24, 499, shared)
                                                  : log_uniform_count(500, 1500, shared));
    Index classes = 0;
    if ((index / group_size + Random(random).below(2)) % 2 == 1) {
      const Index most = std::clamp<Index>(rows / 2, 3, shared.chance(0.1) ? 40 : 10);
      classes = std::min<Index>(shared.chance(0.5) ? 2 : log_uniform_count(3, most, shared),
                                card_.max_classes);
    }
    Random own = random.split(1).split(index);
    const Index columns =
        own.chance(0.85) ? log_uniform_count(2, 28, own) : log_uniform_count(1, 100, own);
    while (true) {
      DataSet table = draw_table(rows + queries_, std::min<Index>(columns, max_columns_),
                                 static_cast<int>(classes), own);
      const auto [least, most] = std::ranges::minmax(std::span(table.targets).first(rows));
      if (least == most) continue;
      return make_example(table, rows, own);
    }
  }

  [[nodiscard]] std::vector<Group> draw_groups(Share share, const Random& random) const {
    Group examples(share.count);
    parallel_for(share.count, threads_, [&](Index i) {
      examples[i] = std::make_shared<const TabularExample>(draw(share.first + i, random));
    });
    std::vector<Group> groups;
    for (Index i = 0; i < share.count; ++i) {
      if (i == 0 || (share.first + i) % group_size == 0) groups.emplace_back();
      groups.back().push_back(examples[i]);
    }
    return groups;
  }

  PredictCard card_;
  int max_rows_;
  int max_columns_;
  int queries_;
  const Parameters* parameters_;
  TabularNetwork network_;
  int threads_;
};

}  // namespace

std::unique_ptr<Trainer> make_tabular_trainer(const TrainerSetup& setup) {
  return std::make_unique<TabularTrainer>(setup);
}

}  // namespace posterity
