#include "io/onnx/stored_tensor.hpp"

#include <algorithm>
#include <charconv>

#include "io/file.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path external_file(const std::string& location, const fs::path& model_path) {
  const fs::path relative = fs::path(location).lexically_normal();
  require(!relative.empty() && relative.is_relative() && *relative.begin() != "..",
          "its external data {} must lie inside the model's folder", in_quotes(location));
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path, error).parent_path(), error);
  fs::path file = fs::canonical(folder / relative, error);
  require(!error && fs::is_regular_file(file, error),
          "its external data file {} is missing: keep it beside the model", in_quotes(location));
  // Download caches make both the model and its data links into one other folder.
  require(lies_in(file, folder) || lies_in(file, fs::canonical(model_path, error).parent_path()),
          "its external data {} is a link that leaves the model's folder", in_quotes(location));
  return file;
}

size_t byte_count(const std::string& text) {
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(),
          "{} is no valid offset or length of external data", in_quotes(text));
  return count;
}

Matrix decoded_column(Element element, std::string_view bytes, Index count) {
  require(std::ssize(bytes) == count * byte_size(element),
          "it has {} bytes, but its shape takes {}: the data is truncated or damaged", bytes.size(),
          count * byte_size(element));
  Matrix values(count, 1);
  decode(element, bytes, values.data());
  return values;
}

Matrix external_values(const onnx::TensorProto& proto, Element element, Index count,
                       const fs::path& model_path) {
  std::string location;
  size_t offset = 0;
  size_t length = count * byte_size(element);
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") {
      location = entry.value();
    } else if (entry.key() == "offset") {
      offset = byte_count(entry.value());
    } else if (entry.key() == "length") {
      length = byte_count(entry.value());
    }
  }
  const FileBytes file(external_file(location, model_path));
  return decoded_column(element, file.view().substr(std::min(offset, file.view().size()), length),
                        count);
}

template <typename Field>
Matrix listed_values(const Field& field, Index count) {
  require(field.size() == count, "it has {} values, but its shape takes {}", field.size(), count);
  Matrix values(count, 1);
  std::copy(field.begin(), field.end(), values.data());
  return values;
}

Matrix typed_values(const onnx::TensorProto& proto, Element element, Index count) {
  switch (element) {
    case Element::f64:
      return listed_values(proto.double_data(), count);
    case Element::f32:
      return listed_values(proto.float_data(), count);
    case Element::i64:
      return listed_values(proto.int64_data(), count);
    case Element::u32:
    case Element::u64:
      return listed_values(proto.uint64_data(), count);
    case Element::f16:
    case Element::bf16: {
      const std::vector<std::uint16_t> bits(proto.int32_data().begin(), proto.int32_data().end());
      return decoded_column(element, {reinterpret_cast<const char*>(bits.data()), 2 * bits.size()},
                            count);
    }
    default:
      return listed_values(proto.int32_data(), count);
  }
}

}  // namespace

Element onnx_element(Index data_type) {
  using Proto = onnx::TensorProto;
  static const std::map<Index, Element> elements = {
      {Proto::DOUBLE, Element::f64},  {Proto::FLOAT, Element::f32},
      {Proto::FLOAT16, Element::f16}, {Proto::BFLOAT16, Element::bf16},
      {Proto::INT64, Element::i64},   {Proto::INT32, Element::i32},
      {Proto::INT16, Element::i16},   {Proto::INT8, Element::i8},
      {Proto::UINT64, Element::u64},  {Proto::UINT32, Element::u32},
      {Proto::UINT16, Element::u16},  {Proto::UINT8, Element::u8},
      {Proto::BOOL, Element::u8}};
  const auto found = elements.find(data_type);
  require(found != elements.end(),
          "ONNX data type {} is not read: use float, double, float16 or bfloat16", data_type);
  return found->second;
}

Tensor stored_tensor(const onnx::TensorProto& proto, const fs::path& model_path) {
  try {
    const Shape shape(proto.dims().begin(), proto.dims().end());
    const Element element = onnx_element(proto.data_type());
    const Index count = element_count(shape);
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      return Tensor::constant(shape, element, external_values(proto, element, count, model_path));
    }
    return Tensor::constant(shape, element,
                            proto.raw_data().empty()
                                ? typed_values(proto, element, count)
                                : decoded_column(element, proto.raw_data(), count));
  } catch (const InputError& error) {
    refuse("tensor {}: {}", in_quotes(proto.name()), error.what());
  }
}

}  // namespace kinkbound::io
