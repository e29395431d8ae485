// An estimator's parameters as core's options. Core checks the values; this checks the types.
#pragma once

#include <fmt/ranges.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gil.h"
#include "posterity/cluster.h"
#include "posterity/schema.h"

namespace posterity::python {

/// Python's `None` leaves an option empty.
class Parameters {
 public:
  explicit Parameters(py::dict values) : values_(std::move(values)) {}

  [[nodiscard]] auto integer(const char* name) const { return get<int>(name, "an integer"); }
  [[nodiscard]] auto number(const char* name) const { return get<double>(name, "a number"); }
  [[nodiscard]] bool flag(const char* name) const {
    return get<bool>(name, "True or False").value_or(false);
  }
  template <class T>
  [[nodiscard]] std::vector<T> list(const char* name, std::string_view expected) const {
    return get<std::vector<T>>(name, expected).value_or(std::vector<T>());
  }

  /// `words` name the enumerators in order.
  template <class Enum>
  [[nodiscard]] std::optional<Enum> choice(const char* name,
                                           std::initializer_list<std::string_view> words) const {
    const std::string expected = fmt::format("one of '{}'", fmt::join(words, "', '"));
    const auto word = get<std::string>(name, expected);
    if (!word) return std::nullopt;
    const auto* const found = std::ranges::find(words, *word);
    if (found == words.end()) refuse(name, expected);
    return static_cast<Enum>(found - words.begin());
  }

 private:
  template <class T>
  std::optional<T> get(const char* name, std::string_view expected) const {
    try {
      return values_[name].cast<std::optional<T>>();
    } catch (const py::cast_error&) {
      refuse(name, expected);
    }
  }

  [[noreturn]] void refuse(const char* name, std::string_view expected) const {
    throw InputError(fmt::format("{} must be {}, found {:.80}.", name, expected,
                                 std::string(py::repr(values_[name]))));
  }

  py::dict values_;
};

inline EngineOptions engine_options(const Parameters& given) {
  return {
      .max_clusters = given.integer("max_clusters"),
      .fill = given.choice<Fill>("fill", {"mean", "median"}),
      .start_labels = given.list<int>("start_labels", "a sequence of integers"),
      .start_from_network = given.flag("start_from_network"),
      .beta = given.number("beta"),
      .restarts = given.integer("restarts"),
      .max_iterations = given.integer("max_iterations"),
      .tolerance = given.number("tolerance"),
      .criterion = given.choice<Criterion>("criterion", {"bic", "aic", "silhouette"}),
      .chains = given.integer("chains"),
      .sweeps = given.integer("sweeps"),
      .dirichlet_process = given.number("dirichlet_process"),
      .co_clustering = given.flag("co_clustering"),
  };
}

inline ClusterOptions cluster_options(const Parameters& given, std::uint64_t seed,
                                      std::optional<int> threads) {
  return {
      .num_clusters = given.integer("n_clusters"),
      .engine = given.choice<Engine>("engine", {"pfn", "gibbs", "vi", "em", "kmeans"})
                    .value_or(Engine::pfn),
      .seed = seed,
      .threads = threads,
      .poll = signal_poll(),
      .reference = engine_options(given),
  };
}

inline ReadOptions read_options(const Parameters& given, std::optional<int> threads) {
  return {.missing = given.list<std::string>("missing", "a list of strings"),
          .keep_codes = given.flag("keep_codes"),
          .threads = threads};
}

inline ColumnChoice column_choice(const Parameters& given) {
  return {.columns = given.list<std::string>("columns", "a list of names"),
          .ignore = given.list<std::string>("ignore", "a list of names")};
}

inline InputChoice input_choice(const Parameters& given) {
  ColumnChoice choice = column_choice(given);
  return {std::move(choice.columns), std::move(choice.ignore),
          given.list<std::string>("categories", "a list of names")};
}

}  // namespace posterity::python
