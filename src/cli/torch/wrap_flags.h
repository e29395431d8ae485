// The arguments of `wrap`. They are inline so that CLI11, which is slow to compile, is compiled
// once.
#pragma once

#include "cli/flags.h"
#include "posthoc/wrap/wrap.h"

namespace posterity::cli {

struct Setting {
  const char* name;
  const char* value;
  const char* help;
};

inline constexpr Setting method_settings[]{
    {"weights", "last_layer|all", "laplace: which are uncertain; last_layer by default"},
    {"structure", "kron|full|diag|lowrank|gp", "laplace: of the curvature; kron by default"},
    {"prior-precision", "X", "laplace, ella, valla, mfvi: from the data by default"},
    {"noise-sd", "X", "Regression: the noise or its start, in the network's units"},
    {"rank", "N", "ella, lowrank: how many directions; 20 and 10 by default"},
    {"rows", "N", "ella, gp: how many rows to draw; 500 and 200 by default"},
    {"inducing", "N", "valla, fmgp: how many inducing points; 50 by default"},
    {"inducing-start", "kmeans|random", "valla, fmgp: where they start"},
    {"kernel", "RBF|RBFxNTK|RBF-features", "fmgp: RBF by default, or for tokens RBF-features"},
    {"surrogate", "yes|no", "fmgp: the kernel must explain y too; no with --predictions"},
    {"features", "N", "sngp: how many random features; 1024 by default"},
    {"spectral-bound", "X", "sngp: on each hidden layer; its trained norm by default"},
    {"iterations", "N", "valla, fmgp, mfvi, sngp: 1000 by default, or for sngp at most"},
    {"rate", "X", "valla, fmgp, mfvi, sngp: the learning rate"},
};

inline void add_data_flags(CLI::App& app, wrap::Request& request) {
  wrap::Columns& columns = request.columns;
  for (CLI::Option* option : {
           add_path(app, "--train", request.train, "The rows to fit to")->type_name("FILE"),
           add_path(app, "--predict", request.predict, "The rows to answer for")->type_name("FILE"),
           add_path(app, "--load", request.load, "A saved fit, in place of --train")
               ->type_name("FIT")
               ->excludes("--train"),
           add_repeatable(app, "--target", columns.targets,
                          "A column for each output, or the class")
               ->type_name("A,B"),
           add_repeatable(app, "--columns", columns.inputs, "The inputs in order; else all others")
               ->type_name("A,B"),
           add_repeatable(app, "--ignore", request.ignore, "Columns that are no inputs")
               ->type_name("A,B")
               ->excludes("--columns"),
           add_repeatable(app, "--classes", columns.classes, "The outputs' classes; else 0, 1, ...")
               ->type_name("A,B"),
           add_repeatable(app, "--predictions", columns.predictions,
                          "In place of a network: the columns of any model's predictions")
               ->type_name("A,B")
               ->excludes("NETWORK"),
       }) {
    option->group("Data: a table, or a .safetensors file with the tensors x and y");
  }
}

inline void add_fitting_flags(CLI::App& app, wrap::Request& request) {
  std::vector<CLI::Option*> options{
      add_path(app, "--method", request.method, "laplace by default")
          ->type_name("laplace|ella|valla|fmgp|mfvi|sngp"),
      add_path(app, "--task", request.task, "Classification if outputs outnumber targets")
          ->type_name("regression|classification"),
      add_path(app, "--validation", request.validation, "laplace, ella, valla: rows to tune on")
          ->type_name("FILE"),
      app.add_option("--y-mean", request.y_mean, "The network gives (y - mean) / sd")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->type_name("X,Y")
          ->excludes("--predictions"),
      app.add_option("--y-sd", request.y_std, "See --y-mean")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->type_name("X,Y")
          ->excludes("--predictions"),
      add_whole_number(app, "--batch-size", request.batch_size, std::int64_t{1}, "100 by default"),
      app.add_flag_callback(
          "--fixed-means", [&] { request.settings["fixed-means"]; },
          "mfvi: keep the trained weights as the means")};
  for (const Setting& setting : method_settings) {
    const auto store = [&](const std::string& text) { request.settings[setting.name] = text; };
    options.push_back(
        app.add_option_function<std::string>(std::string("--") + setting.name, store, setting.help)
            ->type_name(setting.value));
  }
  for (CLI::Option* option : options) option->group("Fitting")->excludes("--load");
}

inline void add_wrap(CLI::App& parent, wrap::Request& request) {
  CLI::App& app = *parent.add_subcommand("wrap", wrap_help);
  add_path(app, "NETWORK", request.network, "A .pt2 file from torch.export.save")->type_name("");
  add_run_flags(app, request.seed, request.reading.threads);
  add_device_flag(app, request.device);
  add_data_flags(app, request);
  add_fitting_flags(app, request);
  add_path(app, "--link", request.link, "From logits to probabilities")
      ->type_name("probit|centred_probit|mc|bridge|bridge_norm")
      ->group("Results");
  add_result_flags(app, request.to, "Write every row with its prediction",
                   "Write a page with the uncertainties and their calibration");
  for (const char* flag : {"--link", "--output", "--report"})
    app.get_option(flag)->needs("--predict");
  add_path(app, "--save", request.to.save, "Keep the fit for --load")
      ->type_name("FIT")
      ->needs("--train")
      ->group("Results");
  add_reading_flags(app, request.reading);
  app.final_callback([&request] { wrap::run(request); });
}

}  // namespace posterity::cli
