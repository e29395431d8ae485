#include <fmt/format.h>

#include "cluster/networks/rows/model.h"
#include "cluster/networks/slots/model.h"

namespace posterity {

ClusterModel ClusterModel::load(const std::string& name_or_path) {
  std::shared_ptr<const ClusterNetwork> network;
  open_model(name_or_path, shipped(), [&](TensorFile file) {
    const std::string kind = text_entry(file.metadata, "architecture");
    if (kind == "slots") {
      network = std::make_shared<const SlotModel>(std::move(file));
    } else if (kind == "rows") {
      network = std::make_shared<const RowModel>(std::move(file));
    } else {
      throw InputError(fmt::format(
          "its architecture is \"{}\", and clustering needs \"slots\" or \"rows\"", kind));
    }
  });
  return ClusterNetwork::as_model(std::move(network));
}

std::vector<std::string> ClusterModel::shipped() { return {"general", "gaussian"}; }

const ModelCard& ClusterModel::card() const { return network_->card; }

}  // namespace posterity
