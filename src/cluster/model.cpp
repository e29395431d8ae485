#include <fmt/format.h>

#include "cluster/networks/rows/model.h"
#include "cluster/networks/slots/model.h"

namespace posterity {

ClusterModel ClusterModel::load(const std::string& name_or_path) {
  std::shared_ptr<const ClusterNetwork> body;
  open_model(name_or_path, shipped(), [&](TensorFile file) {
    const std::string kind = text_entry(file.metadata, "architecture");
    if (kind == "slots") {
      body = std::make_shared<const SlotModel>(std::move(file));
    } else if (kind == "rows") {
      body = std::make_shared<const RowModel>(std::move(file));
    } else {
      throw InputError(fmt::format(
          "its architecture is \"{}\", and clustering needs \"slots\" or \"rows\"", kind));
    }
  });
  return ClusterModel(std::move(body));
}

std::vector<std::string> ClusterModel::shipped() { return {"general", "gaussian"}; }

const ModelCard& ClusterModel::card() const { return body_->card; }

}  // namespace posterity
