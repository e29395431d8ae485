#include "posthoc/wrap/wrap.h"

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <numbers>

#include "base/context.h"
#include "base/files.h"
#include "base/text.h"
#include "commands/progress_line.h"
#include "posthoc/checks.h"
#include "posthoc/observed.h"
#include "posthoc/recipes.h"
#include "posthoc/targets.h"
#include "posthoc/tensor_files.h"
#include "posthoc/wrap/results.h"
#include "posthoc/wrap/rows.h"
#include "train/device.h"
#include "transform/column_json.h"

namespace posterity::wrap {
namespace {

using posthoc::Archive, posthoc::Batch, posthoc::Inputs, posthoc::Likelihood, posthoc::Method;
using posthoc::from_word, posthoc::to_word;

Matrix to_matrix(const at::Tensor& values) {
  const at::Tensor plain =
      values.to(at::kCPU, at::kDouble).reshape({values.size(0), -1}).contiguous();
  return Matrix({plain.const_data_ptr<double>(), plain.size(0), plain.size(1)});
}

void check_usage(const Request& request) {
  if (!request.train && !request.load) {
    throw InputError("Give the rows to fit to with --train, or a saved fit with --load.");
  }
  if (!request.predict && !request.to.save) {
    throw InputError("Give the rows to answer for with --predict, or keep the fit with --save.");
  }
  if (request.train && !request.network && request.columns.predictions.empty()) {
    throw InputError("Give a .pt2 file, or name the columns of a model's --predictions.");
  }
  std::vector<std::string> inputs;
  for (const auto& path :
       {request.network, request.train, request.validation, request.predict, request.load}) {
    if (path) inputs.push_back(*path);
  }
  cli::check_paths(inputs, cli::paths_of(request.to));
}

void store_columns(const Columns& columns, Archive& archive) {
  nlohmann::json all{{"inputs", columns.inputs},           {"targets", columns.targets},
                     {"predictions", columns.predictions}, {"classes", columns.classes},
                     {"nameless", columns.nameless},       {"formats", nlohmann::json::object()}};
  for (const auto& [name, format] : columns.formats) {
    all["formats"][name] = column_format_json(format);
  }
  archive.texts["columns"] = all.dump();
}

Columns stored_columns(const Archive& archive) {
  constexpr std::string_view subject = "The saved fit's list of columns";
  return reading_json(subject, [&] {
    const nlohmann::json all = parse_json(archive.text("columns"), subject);
    Columns columns;
    all.at("inputs").get_to(columns.inputs);
    all.at("targets").get_to(columns.targets);
    all.at("predictions").get_to(columns.predictions);
    all.at("classes").get_to(columns.classes);
    all.at("nameless").get_to(columns.nameless);
    for (const auto& [name, stored] : all.at("formats").items()) {
      columns.formats[name] = read_column_format(name, stored);
    }
    return columns;
  });
}

class Job {
 public:
  explicit Job(const Request& request) : request_(request) {
    const at::Device device = device_named(request.device);
    if (request.network) network_ = posthoc::read_exported(*request.network, device);
    if (request.link) link_ = from_word<posthoc::Link>("--link", *request.link);
    request.train ? fit() : load();
    results_.method = posterior_->method();
    results_.is_regression = posterior_->task().likelihood == Likelihood::regression;
    results_.inputs = columns_.inputs;
    if (asked_) predict();
  }

  void write() const {
    const cli::Destinations& to = request_.to;
    std::vector<cli::Output> outputs;
    if (to.save) {
      Archive archive = posterior_->archive();
      store_columns(columns_, archive);
      outputs.push_back({*to.save, cli::text_writer(posthoc::encode_archive(archive))});
    }
    if (to.output) {
      outputs.push_back(cli::table_output(*to.output, asked_->table(), result_columns(results_),
                                          asked_->decimal()));
    }
    if (to.report) outputs.push_back({*to.report, cli::text_writer(report_html(results_))});
    if (to.json) {
      outputs.push_back({"-", [&](const TextSink& sink) { write_json(results_, sink); }});
    } else if (cli::shows_summary(to)) {
      outputs.push_back({"-", cli::text_writer(summary(results_))});
    }
    for (const std::string& text : results_.warnings) cli::print_warnings({{"worded", text}});
    cli::write_outputs(outputs);
  }

 private:
  void keep_warnings(const DataFile& file) {
    for (const std::string& warning : texts_of(file.warnings(), cli::as_flag)) {
      if (std::ranges::count(results_.warnings, warning) == 0) results_.warnings.push_back(warning);
    }
  }

  Batch read_labelled(DataFile& file) {
    const at::Tensor targets = file.targets(columns_);
    const Inputs inputs = file.inputs(columns_, network_);
    keep_warnings(file);
    return {inputs, targets};
  }

  /// The network's outputs, or the table's predictions.
  [[nodiscard]] at::Tensor plain_outputs(const Inputs& inputs) const {
    if (!network_) return inputs.extra.at("outputs");
    at::Tensor outputs = posthoc::plain_outputs(network_->network, inputs);
    if (outputs.size(0) == inputs.rows()) return outputs;
    throw InputError(
        "The network answers for each token, and a table has one answer in a row. In Python, "
        "posterity.posthoc takes it.");
  }

  [[nodiscard]] posthoc::Task choose_task(const at::Tensor& targets, std::int64_t outputs) const {
    const bool classifies = !columns_.classes.empty() || (outputs > 1 && targets.size(1) == 1);
    const bool is_binary = targets.eq(0).logical_or(targets.eq(1)).all().item<bool>();
    if (!classifies && is_binary && !request_.task) {
      throw InputError("Every target is 0 or 1. Say with --task whether they are classes.");
    }
    posthoc::Task task{classifies ? Likelihood::classification : Likelihood::regression,
                       request_.y_mean, request_.y_std};
    if (request_.task) task.likelihood = from_word<Likelihood>("--task", *request_.task);
    if (task.likelihood == Likelihood::regression) {
      if (link_ || !columns_.classes.empty()) {
        throw InputError("--link and --classes are for classification.");
      }
    } else if (task.y_mean != std::vector{0.0} || task.y_std != std::vector{1.0}) {
      throw InputError("--y-mean and --y-sd are for regression.");
    }
    check_classes(std::max<std::int64_t>(outputs, 2));
    return task;
  }

  /// A sign that the model is not being used as it was trained.
  void warn_of_misuse(const at::Tensor& outputs, const at::Tensor& targets, Likelihood likelihood) {
    if (likelihood == Likelihood::classification) return;
    const at::Tensor y = posthoc::checked_targets(targets, outputs, likelihood);
    if (y.sub(outputs).norm().le(y.sub(y.mean(0)).norm()).item<bool>()) return;
    results_.warnings.push_back(
        fmt::format("The model predicts the fitted rows worse than their mean does. Check {}.",
                    network_ ? "the order and scale of the inputs, and --y-mean and --y-sd"
                             : "that predictions and targets are in the same units"));
  }

  void check_classes(std::int64_t outputs) const {
    if (columns_.classes.empty() || std::ssize(columns_.classes) == outputs) return;
    throw InputError(
        fmt::format("--classes names {}, and the model has {}.", columns_.classes.size(), outputs));
  }

  void fit() {
    posthoc::Recipe recipe{
        from_word<Method>("--method", request_.method.value_or(network_ ? "laplace" : "fmgp")),
        request_.settings};
    recipe.seed = request_.seed;
    if (!network_ && recipe.method != Method::fmgp) {
      throw InputError("Only fmgp works from --predictions. The other methods need the network.");
    }
    DataFile file(*request_.train, request_.reading);
    columns_ = file.resolve(request_.columns, request_.ignore, network_);
    Batch known = read_labelled(file);
    // Rows from all over the file, which may be sorted.
    const auto spread_out = [step = (known.inputs.rows() + 127) / 128](const at::Tensor& rows) {
      return rows.slice(0, 0, rows.size(0), step);
    };
    const at::Tensor outputs = plain_outputs(known.inputs.map(spread_out));
    const posthoc::Task task = choose_task(known.targets, outputs.size(1));
    if (task.likelihood == Likelihood::regression) {
      known.targets = posthoc::in_network_units(known.targets, task);
    }
    warn_of_misuse(outputs, spread_out(known.targets), task.likelihood);
    if (request_.validation) {
      if (recipe.method > Method::valla) {
        throw InputError("--validation is for laplace, ella and valla.");
      }
      DataFile other(*request_.validation, request_.reading, columns_);
      const Batch rows = read_labelled(other);
      recipe.validation = posthoc::batches_of(rows.inputs, rows.targets, request_.batch_size);
    }
    if (request_.predict) {  // A fault in these rows should not wait for the fit.
      asked_.emplace(*request_.predict, request_.reading, columns_);
      if (columns_.inputs.empty()) columns_.inputs = asked_->resolve({}, {}, network_).inputs;
      read_asked();
    }

    cli::ProgressLine line;
    recipe.progress = [&](const posthoc::Progress& progress) {
      line.show(fmt::format("{}: {} of {}", progress.stage, progress.step, progress.steps));
    };
    const auto start = cli::Clock::now();
    const auto data =
        posthoc::batches_of(known.inputs, known.targets, request_.batch_size, request_.seed);
    posterior_ = network_ ? posthoc::fit_by_recipe(network_->network, task, data, recipe)
                          : posthoc::fit_to_table(known, task.likelihood, data, recipe);
    results_.seconds += cli::seconds_since(start);
    results_.fitted_rows = known.inputs.rows();
  }

  void load() {
    const Archive archive = posthoc::read_archive(*request_.load);
    const Columns& given = request_.columns;
    const bool names_columns = !given.inputs.empty() || !given.targets.empty() ||
                               !given.predictions.empty() || !given.classes.empty() ||
                               !request_.ignore.empty();
    if (archive.texts.contains("columns")) columns_ = stored_columns(archive);
    asked_.emplace(*request_.predict, request_.reading,
                   given.inputs.empty() ? columns_ : Columns());
    if (names_columns || columns_.inputs.empty()) {
      // What the flags leave unsaid stays as it was in the fit.
      Columns asked = given;
      if (asked.inputs.empty() && request_.ignore.empty()) asked.inputs = columns_.inputs;
      if (asked.predictions.empty()) asked.predictions = columns_.predictions;
      asked.formats = columns_.formats;
      Columns found = asked_->resolve(asked, request_.ignore, network_);
      if (found.targets.empty()) found.targets = columns_.targets;
      if (found.classes.empty()) found.classes = columns_.classes;
      std::erase_if(found.inputs, [&](const std::string& name) {
        return std::ranges::count(found.targets, name) > 0;
      });
      columns_ = found;
    }
    if (network_.has_value() == archive.tensors.contains("input_scale")) {
      throw InputError(network_ ? "The saved fit is for a table of predictions, not for a network."
                                : "The saved fit needs its network. Give the .pt2 file.");
    }
    if (!network_ && columns_.predictions.empty()) {
      throw InputError("Name the columns of the model's --predictions.");
    }
    posterior_ = posthoc::restore(network_ ? network_->network : posthoc::Network(), archive);
    if (link_ && posterior_->task().likelihood == Likelihood::regression) {
      throw InputError("--link is for classification.");
    }
    read_asked();
  }

  void read_asked() {
    if (request_.to.output) cli::check_output_size(request_.to, asked_->table());
    new_rows_.inputs = asked_->inputs(columns_, network_);
    if (asked_->has_targets(columns_)) new_rows_.targets = asked_->targets(columns_);
    keep_warnings(*asked_);
  }

  void predict() {
    results_.title = std::filesystem::path(input_name(*request_.predict)).filename();
    const auto start = cli::Clock::now();
    results_.is_regression ? regress() : classify();
    results_.seconds += cli::seconds_since(start);
    results_.outputs = results_.is_regression ? columns_.targets : columns_.classes;
    const Index outputs = std::max(results_.means.cols(), results_.probabilities.cols());
    if (std::ssize(results_.outputs) == outputs) return;
    results_.outputs.clear();
    for (Index c = 0; c < outputs; ++c) {
      results_.outputs.push_back(fmt::format("{}{}", results_.is_regression ? "y" : "", c));
    }
  }

  void regress() {
    constexpr auto diagonal = posthoc::Covariance::diagonal;
    const auto [found, variance] = posterior_->predict(new_rows_.inputs, diagonal);
    const at::Tensor mean = found.to(at::kCPU, at::kDouble);
    const at::Tensor sd = variance.to(at::kCPU, at::kDouble).sqrt();
    results_.means = to_matrix(mean);
    results_.sds = to_matrix(sd);
    if (!new_rows_.targets.defined()) return;
    const at::Tensor y = posthoc::checked_targets(new_rows_.targets, mean, Likelihood::regression);
    const at::Tensor z = y.sub(mean).div(sd);
    results_.log_densities =
        to_matrix(z.square().add(std::log(2 * std::numbers::pi)).div(-2).sub(sd.log()));
    results_.scores = regression_scores(to_matrix(y), results_.means, results_.sds);
    at::Tensor plain = plain_outputs(new_rows_.inputs);
    if (network_)
      plain = posthoc::observed({plain, sd}, diagonal, posterior_->task(), sd.new_zeros({1})).mean;
    results_.plain_scores.named = {{"rmse", y.sub(plain).square().mean().sqrt().item<double>()}};
  }

  void classify() {
    const posthoc::Link link = link_.value_or(posterior_->usual_link());
    const at::Tensor found =
        posterior_->probabilities(new_rows_.inputs, link, {.seed = request_.seed});
    check_classes(found.size(1));
    results_.link = to_word(link);
    results_.probabilities = to_matrix(found);
    if (!new_rows_.targets.defined()) return;
    const Matrix labels =
        to_matrix(posthoc::checked_targets(new_rows_.targets, found, Likelihood::classification));
    at::Tensor plain = plain_outputs(new_rows_.inputs);
    if (network_) plain = posthoc::with_two_logits(plain, posterior_->task());
    if (plain.size(1) == 1) plain = at::cat({plain.neg().add(1), plain}, 1);
    results_.scores = classification_scores(labels, results_.probabilities);
    results_.plain_scores = classification_scores(
        labels, to_matrix(network_ ? plain.softmax(1) : plain.div(plain.sum(1, true))));
  }

  const Request& request_;
  std::optional<posthoc::ExportedNetwork> network_;
  std::optional<posthoc::Link> link_;
  std::optional<DataFile> asked_;
  Batch new_rows_;
  Columns columns_;
  std::unique_ptr<posthoc::Posterior> posterior_;
  Results results_;
};

}  // namespace

void run(const Request& request) {
  check_usage(request);
  const Context context(request.reading.threads);
  at::set_num_threads(Context::threads());
  Job(request).write();
}

}  // namespace posterity::wrap
