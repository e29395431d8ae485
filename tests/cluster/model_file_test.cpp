#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "base/files.h"
#include "cluster/networks/slots/model.h"
#include "cluster/tables.h"
#include "support.h"

namespace posterity {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string refusal(std::string_view bytes) {
  const TempFolder folder;
  const std::string path = folder.path / "model";
  write_file(path, bytes);
  std::string message = refusal_of([&] { return ClusterModel::load(path); });
  if (message != "accepted") {
    EXPECT_THAT(message, HasSubstr(path));
  }
  return message;
}

std::string edited(const std::function<void(TensorFile&)>& edit) {
  TensorFile file = ClusterNetwork::of(model("gaussian")).file;
  edit(file);
  return encode_safetensors(file);
}

TEST(ModelFile, IsWrittenBackByteForByte) {
  EXPECT_TRUE(edited([](TensorFile&) {}) == shipped_model("gaussian"));
  EXPECT_EQ(refusal(shipped_model("gaussian")), "accepted");
}

TEST(ModelFile, HoldsTheRecipeBesideIt) {
  for (const std::string& name : ClusterModel::shipped()) {
    EXPECT_EQ(ClusterNetwork::of(model(name)).file.metadata.at("recipe"),
              read_file(POSTERITY_SOURCE_DIR "/models/" + name + ".toml", mebibyte));
  }
}

TEST(ModelFile, DamageIsNamed) {
  const std::string whole(shipped_model("gaussian"));
  EXPECT_THAT(refusal(""), HasSubstr("not a safetensors file"));
  EXPECT_THAT(refusal("length,width\n1,2\n"), HasSubstr("not a safetensors file"));
  EXPECT_THAT(refusal(whole.substr(0, 100)), HasSubstr("cut short"));
  EXPECT_THAT(refusal(whole.substr(0, whole.size() - 4)), HasSubstr("cut short"));
  std::string altered = whole;
  altered[whole.size() / 2] ^= 1;
  EXPECT_THAT(refusal(altered), HasSubstr("checksum"));
  altered = whole;
  altered[9] = '?';
  EXPECT_THAT(refusal(altered), HasSubstr("header is malformed"));
}

TEST(ModelFile, WrongContentsAreNamed) {
  EXPECT_THAT(refusal(edited([](TensorFile& f) { f.metadata["format_version"] = "2"; })),
              AllOf(HasSubstr("version is 2"), HasSubstr("upgrade")));
  EXPECT_THAT(refusal(edited([](TensorFile& f) { f.metadata["rounds"] = "9999"; })),
              HasSubstr("rounds"));
  EXPECT_THAT(refusal(edited([](TensorFile& f) { f.metadata["width"] = "16"; })),
              HasSubstr("has shape"));
  EXPECT_THAT(refusal(edited([](TensorFile& f) { f.tensors.erase("pool.bias"); })),
              HasSubstr("\"pool.bias\" is absent"));
  EXPECT_THAT(refusal(edited([](TensorFile& f) { f.tensors["pool.bias"].values[0] = NAN; })),
              HasSubstr("not finite"));
}

}  // namespace
}  // namespace posterity
