// docs/formats.md describes the file.
#include <algorithm>
#include <fstream>

#include "base/file_kinds.h"
#include "base/stored.h"
#include "predict/fit_file.h"
#include "predict/several/state.h"

namespace posterity {
namespace {

constexpr FitFormat joint_fit_format{"posterity-joint-fit", 1};
/// The header of such a file is shorter than this.
constexpr std::size_t joint_header_bytes = 512;

void store_joint_data(Archive& archive, JointData& known) {
  Index inputs = known.inputs.cols();
  archive(known.targets, inputs);
  archive.require_index(inputs, JointPredictor::max_inputs + 1, "known rows");
  archive.require(known.targets.cols() > 0 && known.targets.cols() <= JointPredictor::max_targets,
                  "known rows");
  archive(known.inputs, known.weights, known.missing, known.keep_codes);
  known.input_variables.resize(inputs);
  known.target_variables.resize(known.targets.cols());
  for (Variable& input : known.input_variables) store_variable(archive, input);
  for (Variable& target : known.target_variables) store_variable(archive, target);
  check_joint_data(known);
  archive.require(std::ranges::count(known.weights, 0) == 0, "weights");
}

}  // namespace

bool JointPredictor::is_start_of_fit(std::string_view bytes) {
  return bytes.size() > safetensors_mark.at && bytes[safetensors_mark.at - 1] == '\0' &&
         bytes.substr(0, joint_header_bytes).find(joint_fit_format.name) != bytes.npos;
}

std::string JointPredictor::to_bytes() const {
  Archive archive;
  JointData data = known();
  JointDensity density = *state_->density;
  std::uint64_t start = seed();
  store_joint_data(archive, data);
  archive(start);
  density.store(archive, data.inputs.cols(), data.targets.cols());
  return encode_fit_file(joint_fit_format, archive);
}

JointPredictor JointPredictor::from_bytes(std::string_view bytes, const std::string& source) {
  const auto state = std::make_shared<JointState>();
  decode_fit_file(joint_fit_format, bytes, source, [&](Archive& archive) {
    store_joint_data(archive, state->known);
    archive(state->seed);
    JointDensity density;
    density.store(archive, state->known.inputs.cols(), state->known.targets.cols());
    state->density = std::make_shared<const JointDensity>(std::move(density));
  });
  return JointPredictor(state);
}

void JointPredictor::save(const std::filesystem::path& path) const { save_file(path, to_bytes()); }

JointPredictor JointPredictor::load(const std::filesystem::path& path) {
  return from_bytes(read_marked_file(path, max_tensor_file_bytes, safetensors_mark),
                    input_name(path));
}

bool JointPredictor::is_saved_in(const std::filesystem::path& path) {
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) return false;
  std::string start(joint_header_bytes, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return is_start_of_fit(start);
}

}  // namespace posterity
