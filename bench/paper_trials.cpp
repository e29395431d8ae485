// Runs the Cluster-PFN paper's experiments and prints one CSV line for each fit. bench/paper.py
// calls it and makes the tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <set>
#include <string>

#include "base/context.h"
#include "base/files.h"
#include "cluster/labels.h"
#include "cluster/reference/engine.h"
#include "posterity/metrics.h"
#include "posterity/priors.h"
#include "posterity/table.h"

namespace posterity {
namespace {

struct Setting {
  std::string_view name;
  Index columns;
  double beta;
};

constexpr std::array<Setting, 4> settings = {
    {{"2D Easy", 2, 0.01}, {"5D Easy", 5, 0.01}, {"2D Hard", 2, 0.1}, {"5D Hard", 5, 0.1}}};

struct Method {
  std::string name;
  Engine engine = Engine::pfn;
  EngineOptions options = {};
  const ClusterModel* model = nullptr;
};

Method vi(int restarts, double beta) {
  return {fmt::format("vi ({} init)", restarts), Engine::vi, {.beta = beta, .restarts = restarts}};
}

Method em(std::string name, std::optional<Criterion> criterion = {}) {
  return {std::move(name), Engine::em, {.restarts = 1, .criterion = criterion}};
}

struct Trial {
  std::string setting;
  Index index = 0;
  MixtureDraw draw;
  int level = 0;  ///< What the experiment varies: the rows, or the percentage of cells missing.
};

// A setting's trial has the same table in every experiment.
Trial draw_trial(const Setting& setting, Index index, int rows = 0) {
  Random random = Random(&setting - settings.data()).split(index);
  const Index drawn_rows = 100 + random.below(401);
  return {std::string(setting.name), index,
          sample(GaussianPrior{.beta = setting.beta}, rows > 0 ? rows : drawn_rows, setting.columns,
                 random),
          rows};
}

int distinct(const std::vector<int>& labels) {
  return static_cast<int>(std::set(labels.begin(), labels.end()).size());
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// Prints one fit, and returns its number of clusters. The baselines skip `cluster`, which would
// force a row into each component that they left empty.
int run(std::string_view experiment, const Trial& trial, const Method& method,
        std::optional<int> asked = {}) {
  const ClusterOptions options{.num_clusters = asked,
                               .engine = method.engine,
                               .seed = static_cast<std::uint64_t>(trial.index),
                               .threads = 1,
                               .reference = method.options};
  const double start = thread_seconds();
  EngineAnswer answer;
  if (method.model != nullptr) {
    Clustering found = cluster(*method.model, trial.draw.points, options);
    answer = {.responsibilities = std::move(found.responsibilities),
              .count_posterior = std::move(found.count_posterior)};
  } else {
    answer = run_engine(trial.draw.points, options);
  }
  const double seconds = thread_seconds() - start;
  const std::vector<int> labels = likeliest(answer.responsibilities);
  const std::vector<int>& truth = trial.draw.labels;
  const int count = most_probable(answer.count_posterior);
  fmt::print("{},\"{}\",{},{},\"{}\",{},{},{},{},{},{},{},{}\n", experiment, trial.setting,
             trial.index, trial.level, method.name, asked.value_or(trial.draw.num_components),
             count, distinct(labels), adjusted_mutual_information(truth, labels),
             adjusted_rand_index(truth, labels), purity(truth, labels),
             best_matching_nll(truth, answer.responsibilities), seconds);
  return distinct(labels);
}

class Experiments {
 public:
  explicit Experiments(Index sets) : sets_(sets) {}

  // Tables 1 to 7, and adherence to a given count.
  void on_the_prior(const Setting& setting) const {
    each(sets_, [&](Index index) {
      const Trial trial = draw_trial(setting, index);
      const int found = run("unknown", trial, network_);
      for (const Method& method :
           {vi(1, setting.beta), vi(10, setting.beta), em("em (AIC)", Criterion::aic),
            em("em (BIC)", Criterion::bic), em("em (silhouette)", Criterion::silhouette)}) {
        run("unknown", trial, method);
      }
      if (index < share(10)) {
        run("unknown", trial, {"gibbs", Engine::gibbs, {.beta = setting.beta}});
        if (&setting == settings.data()) {
          for (const int restarts : {50, 100}) run("unknown", trial, vi(restarts, setting.beta));
        }
      }
      for (const Method& method : {network_, vi(1, setting.beta), vi(10, setting.beta), em("em"),
                                   Method{"kmeans", Engine::kmeans, {.restarts = 1}}}) {
        run("known", trial, method, distinct(trial.draw.labels));
      }
      Random random(index);
      run("random_count", trial, network_, 1 + static_cast<int>(random.below(10)));
      const bool fewer = found >= 10 || (found > 1 && random.chance(0.5));
      run("nearby_count", trial, network_, fewer ? found - 1 : found + 1);
    });
  }

  void on_long_tables() const {
    const auto compare = [&](std::string_view experiment, const Setting& setting, Index sets,
                             int rows) {
      each(sets, [&](Index index) {
        const Trial trial = draw_trial(setting, index, rows);
        run(experiment, trial, network_);
        run(experiment, trial, vi(10, setting.beta));
      });
    };
    compare("long", settings[2], share(50), 10'000);
    for (const int rows : {100, 5000, 20'000}) compare("growth", settings[3], share(200), rows);
  }

  // Each level of missingness keeps the blanks of the one before, and each row keeps a cell.
  void with_missing_cells(const std::function<Trial(Index)>& complete) const {
    const std::vector<Method> methods = {
        {.name = "pfn (general)", .model = &general_},
        {.name = "pfn (gaussian)", .model = &gaussian_},
        em("em (integrated)"),
        {"em (median)", Engine::em, {.fill = Fill::median, .restarts = 1}},
        {"vi (median)", Engine::vi, {.fill = Fill::median, .beta = 0.1, .restarts = 1}},
        {"kmeans (median)", Engine::kmeans, {.fill = Fill::median, .restarts = 1}}};
    each(share(50), [&](Index index) {
      Trial trial = complete(index);
      Matrix& points = trial.draw.points;
      std::vector<double> luck(points.cols());
      for (trial.level = 0; trial.level <= 80; trial.level += 10) {
        Random random(index);
        for (Index i = 0; i < points.rows(); ++i) {
          for (double& value : luck) value = 100 * random.uniform();
          *std::ranges::max_element(luck) = 100;
          for (Index j = 0; j < points.cols(); ++j) {
            if (luck[j] < trial.level) points(i, j) = NAN;
          }
        }
        for (const Method& method : methods) {
          if (method.model != nullptr && points.cols() > method.model->card().max_columns) continue;
          run("missing", trial, method);
        }
      }
    });
  }

  // One at a time, as scikit-learn will be timed on the tables left in `folder`.
  void for_speed(const Setting& setting, const std::filesystem::path& folder) const {
    for (Index index = 0; index < share(100); ++index) {
      const Trial trial = draw_trial(setting, index);
      for (const Method& method : {network_, vi(1, setting.beta), em("em (BIC)")}) {
        run("speed", trial, method);
      }
      std::string text;
      for (Index i = 0; i < trial.draw.points.rows(); ++i) {
        text += fmt::format("{}\n", fmt::join(trial.draw.points.row(i), " "));
      }
      write_file(folder / fmt::format("{} {}.txt", setting.name, index), text);
    }
  }

 private:
  // The slower experiments take one set in so many.
  [[nodiscard]] Index share(Index one_in) const { return std::max<Index>(2, sets_ / one_in); }

  static void each(Index count, const std::function<void(Index)>& task) {
    parallel_for(count, task);
  }

  Index sets_;
  ClusterModel gaussian_ = ClusterModel::load("gaussian");
  ClusterModel general_ = ClusterModel::load("general");
  Method network_{.name = "pfn", .model = &gaussian_};
};

void run_all(Index sets, const std::filesystem::path& scratch, std::span<char*> files) {
  std::vector<Trial> tables;
  for (const std::filesystem::path path : files) {
    const Table table = Table::read(path);
    tables.push_back({.setting = path.stem().string(),
                      .draw = {.points = choose_columns(table, {.ignore = {"label"}}).values,
                               .labels = read_category(table, "label").codes}});
  }

  fmt::print(
      "experiment,setting,trial,level,method,target,count,clusters,AMI,ARI,Purity,NLL,seconds\n");
  const Experiments experiments(sets);
  for (const Setting& setting : settings) experiments.on_the_prior(setting);
  experiments.on_long_tables();
  experiments.with_missing_cells([](Index index) { return draw_trial(settings[3], index); });
  for (const Trial& table : tables) {
    experiments.with_missing_cells(
        [&](Index index) { return Trial{table.setting, index, table.draw}; });
  }
  for (const Setting& setting : settings) experiments.for_speed(setting, scratch);
}

}  // namespace
}  // namespace posterity

int main(int argc, char** argv) try {
  if (argc < 3) throw posterity::InputError("usage: paper_trials SETS SCRATCH_FOLDER [TABLE...]");
  posterity::run_all(std::stol(argv[1]), argv[2], std::span(argv + 3, argv + argc));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
