// Clusters the table named on the command line, and prints the size of each cluster.
#include <posterity/cluster.h>
#include <posterity/table.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: consumer TABLE.csv\n";
    return 2;
  }
  try {
    const auto data = posterity::choose_columns(posterity::Table::read(argv[1]));
    const auto model = posterity::ClusterModel::load(posterity::ClusterModel::shipped().front());
    const auto result = posterity::cluster(model, data.values);

    std::cout << result.num_clusters << " clusters\n";
    for (int k = 0; k < result.num_clusters; ++k) {
      std::cout << "cluster " << k << ": " << std::ranges::count(result.labels, k) << " rows\n";
    }
  } catch (const posterity::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
