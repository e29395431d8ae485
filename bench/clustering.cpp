// Times clustering on one core beside its floor: the time that its arithmetic would take at the
// core's peak rate, plus that of the bytes that a long table must move to and from memory.
// An operation is one addition, multiplication or multiply-add.
#include <fmt/format.h>

#include <vector>

#include "cluster/labels.h"
#include "cluster/networks/slots/model.h"
#include "cluster/search/search.h"
#include "peak.h"
#include "posterity/priors.h"

namespace {

using namespace posterity;

constexpr double elementary = 14;  ///< Operations in our vector exp or ln.

struct Work {
  double singles = 0;
  double doubles = 0;
  double bytes = 0;
};

double triangle(double dims) { return dims * (dims + 1) / 2; }

/// One row whitened and scored by one slot, and that slot's term in the row's softmax.
double scoring(double dims) { return triangle(dims) + 2 * dims + 2 * (elementary + 4); }

/// Every row meets every slot. At least one slot leaves it out, and sums its moments. Only
/// distances and moments take double precision.
void add_sweeps(double count, double rows, double slots, double dims, Work& work) {
  work.doubles += count * rows * (slots * (triangle(dims) + 2 * dims) + triangle(dims) + 3 * dims);
  work.singles += count * rows * (slots * 2 * (elementary + 4) + 2 * elementary + 25);
}

/// Three factorisations, and ten products with a triangle, for each unordered pair.
double relating(double slots, double dims) {
  return slots * (slots - 1) / 2 * (dims * dims * dims / 2 + 10 * triangle(dims) + 8 * elementary);
}

double network_products(const SlotSettings& s, double slots) {
  const double wide = s.width;
  const double narrow = s.pair_width;
  const double per_pair = s.pair_features.size() * (elementary + narrow) + narrow * head::channels +
                          narrow * (narrow + s.blocks * (narrow + elementary));
  const double per_slot = wide * (s.slot_features.size() + wide + 3 * narrow + head::channels +
                                  s.blocks * (5 * narrow + 4 * wide));
  return slots * (slots * per_pair + per_slot);
}

/// Repeats the first search of `cluster`, which may be the only one, to count its slots.
Work search_work(const SlotModel& model, MatrixView points) {
  const Random random(0);
  const FitTable table =
      prepare_table(points, canonical_order(points), model.settings, random.split(0));
  Sample sample = take_sample(table, table.fair_rows);
  find_neighbours(sample, random.split(100));
  const auto rows = static_cast<double>(sample.rows.count);
  const double dims = sample.rows.dims;
  Work work{.singles = rows * neighbour_count * 2 * dims};
  bool first = true;
  const auto count = [&](const SlotState&, const SlotView& view, bool) {
    work.singles += network_products(model.settings, view.count);
    work.doubles += relating(view.count, dims);
    add_sweeps(3, rows, view.count, dims, work);
    // Each later round first tries two splits of each slot, in five or more sweeps of two slots.
    if (!first) add_sweeps(5, rows, 2, dims, work);
    first = false;
  };
  Search search(sample, model.settings, model.network, random.split(2), count);
  search.settle(most_probable(search.count_posterior()));
  add_sweeps(3, rows, static_cast<double>(search.state().slots.size()), dims, work);
  return work;
}

/// The cells are read to be hashed, to find remote rows and to be assigned. The hashes and the
/// probabilities are written once.
Work long_table_work(MatrixView points, const Clustering& found) {
  const auto rows = static_cast<double>(points.rows());
  const auto dims = static_cast<double>(points.cols());
  return {.doubles = 2 * rows * found.num_clusters * scoring(dims),
          .bytes = rows * (3 * 8 * dims + 8 + 8 * found.num_clusters)};
}

}  // namespace

int main() {
  const Work rate{peak::float32_rate() / 2, peak::float64_rate() / 2, peak::read_rate()};
  const auto floor_of = [&](const Work& work) {
    return work.singles / rate.singles + work.doubles / rate.doubles + work.bytes / rate.bytes;
  };
  const auto show = [](const std::string& what, double floor, double seconds) {
    fmt::print("| {} | {:.3g} | {:.3g} | {:.1f} |\n", what, 1e3 * floor, 1e3 * seconds,
               seconds / floor);
  };
  fmt::print("Peak: {:.0f} and {:.0f} billion operations a second, and {:.0f} GB/s.\n\n",
             rate.singles / 1e9, rate.doubles / 1e9, rate.bytes / 1e9);
  fmt::print("| Case | Floor, ms | Measured, ms | Times the floor |\n|---|---|---|---|\n");
  const ClusterOptions options{.threads = 1};

  constexpr int tables = 30;
  for (const std::string name : {"gaussian", "general"}) {
    const ClusterModel model = ClusterModel::load(name);
    Random random(0);
    double floor = 0;
    double seconds = 0;
    for (int t = 0; t < tables; ++t) {
      const Index rows = 100 + random.below(401);
      const Matrix points = sample(GaussianPrior{.beta = 0.1}, rows, t % 2 ? 5 : 2, random).points;
      floor +=
          floor_of(search_work(dynamic_cast<const SlotModel&>(ClusterNetwork::of(model)), points));
      const auto work = [&] { (void)cluster(model, points, options); };
      seconds += peak::best_seconds(10, work, peak::processor_clock);
    }
    show(fmt::format("`{}`, 100 to 500 rows", name), floor / tables, seconds / tables);
  }

  Random random(1);
  Matrix points(1'000'000, 5);
  for (Index i = 0; i < points.rows(); ++i) {
    for (double& cell : points.row(i)) cell = random.normal();
    points(i, i % 4) += 8;
  }
  const ClusterModel model = ClusterModel::load("general");
  Clustering found;
  const auto work = [&] { found = cluster(model, points, options); };
  const double seconds = peak::best_seconds(3, work, peak::processor_clock);
  show("`general`, a million rows", floor_of(long_table_work(points, found)), seconds);
}
