#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/saving/save_model.hpp"

namespace kinkbound::io {
namespace {

static_assert(std::endian::native == std::endian::little);

struct SavedTensor {
  const char* name;
  std::vector<Index> shape;
  std::string_view bytes;
};

template <typename Dense>
SavedTensor saved_tensor(const char* name, const Dense& values) {
  SavedTensor tensor{
      name,
      {values.rows(), values.cols()},
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)}};
  tensor.shape.resize(Dense::IsVectorAtCompileTime ? 1 : 2);
  return tensor;
}

std::string activation_list(const Network& network) {
  std::string names;
  for (const Activation& activation : network.activations) {
    names += (names.empty() ? "" : ";") + activation.name();
  }
  return names.empty() ? Activation().name() : names;
}

}  // namespace

std::string safetensors_bytes(const Network& network) {
  std::vector<SavedTensor> tensors = {saved_tensor("hidden.weight", network.hidden_weight),
                                      saved_tensor("hidden.bias", network.hidden_bias),
                                      saved_tensor("output.weight", network.output_weight),
                                      saved_tensor("output.bias", network.output_bias)};
  if (network.skip.size() > 0) {
    tensors.push_back(saved_tensor("skip.weight", network.skip));
  }
  // No name holds a character that JSON would escape.
  std::string header = fmt::format(
      R"({{"__metadata__":{{"activation":"{}","kinkbound_format":"1"}})", activation_list(network));
  size_t end = 0;
  for (const SavedTensor& tensor : tensors) {
    header +=
        fmt::format(R"(,"{}":{{"dtype":"F64","shape":[{}],"data_offsets":[{},{}]}})", tensor.name,
                    fmt::join(tensor.shape, ","), end, end + tensor.bytes.size());
    end += tensor.bytes.size();
  }
  header += '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');  // aligns the data

  const std::uint64_t length = header.size();
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
  bytes.reserve(sizeof length + length + end);
  bytes += header;
  for (const SavedTensor& tensor : tensors) {
    bytes += tensor.bytes;
  }
  return bytes;
}

}  // namespace kinkbound::io
