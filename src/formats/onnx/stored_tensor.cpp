#include "formats/onnx/stored_tensor.hpp"

#include <algorithm>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/onnx/number_formats.hpp"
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
  const std::optional<size_t> count = parse_number<size_t>(text);
  require(count.has_value(), "{} is no valid offset or length of external data", in_quotes(text));
  return count.value_or(0);
}

/// How the elements of a tensor are stored.
struct StoredType {
  explicit StoredType(Index data_type)
      : narrow(NarrowFormat::find(data_type)),
        element(narrow ? kNarrowElement : onnx_element(data_type)) {}

  [[nodiscard]] Index bytes_for(Index count) const {
    return narrow ? narrow->byte_count(count) : count * byte_size(element);
  }

  const NarrowFormat* narrow;
  Element element;
};

Matrix decoded_column(const StoredType& type, std::string_view bytes, Index count) {
  require(std::ssize(bytes) == type.bytes_for(count),
          "it has {} bytes, but its shape takes {}: the data is truncated or damaged", bytes.size(),
          type.bytes_for(count));
  Matrix values(count, 1);
  if (type.narrow) {
    type.narrow->decode(bytes, {values.data(), static_cast<size_t>(count)});
  } else {
    decode(type.element, bytes, values.data());
  }
  return values;
}

Matrix external_values(const onnx::TensorProto& proto, const StoredType& type, Index count,
                       const fs::path& model_path) {
  std::string location;
  size_t offset = 0;
  size_t length = type.bytes_for(count);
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
  return decoded_column(type, file.view().substr(std::min(offset, file.view().size()), length),
                        count);
}

template <typename Field>
Matrix listed_values(const Field& field, Index count) {
  require(field.size() == count, "it has {} values, but its shape takes {}", field.size(), count);
  Matrix values(count, 1);
  std::copy(field.begin(), field.end(), values.data());
  return values;
}

// Each entry of the list is one packed byte, or one element if a byte cannot be shared evenly.
Matrix listed_narrow_values(const onnx::TensorProto& proto, const StoredType& type, Index count) {
  if (8 % type.narrow->bits == 0) {
    return decoded_column(type, std::string(proto.int32_data().begin(), proto.int32_data().end()),
                          count);
  }
  Matrix values = listed_values(proto.int32_data(), count);
  for (double& value : std::span(values.data(), count)) {
    require(0 <= value && value < 1 << type.narrow->bits, "{} is no code of its type", value);
    value = type.narrow->value(static_cast<unsigned>(value));
  }
  return values;
}

Matrix typed_values(const onnx::TensorProto& proto, const StoredType& type, Index count) {
  if (type.narrow) {
    return listed_narrow_values(proto, type, count);
  }
  switch (type.element) {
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
      return decoded_column(type, {reinterpret_cast<const char*>(bits.data()), 2 * bits.size()},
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
    const StoredType type(proto.data_type());
    const Index count = element_count(shape);
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      return Tensor::constant(shape, type.element, external_values(proto, type, count, model_path));
    }
    return Tensor::constant(shape, type.element,
                            proto.raw_data().empty()
                                ? typed_values(proto, type, count)
                                : decoded_column(type, proto.raw_data(), count));
  } catch (const InputError& error) {
    refuse("tensor {}: {}", in_quotes(proto.name()), error.what());
  }
}

Tensor stored_tensor(const onnx::SparseTensorProto& proto, const fs::path& model_path) {
  const Tensor entries = stored_tensor(proto.values(), model_path);
  const Tensor indices = stored_tensor(proto.indices(), model_path);
  const std::string name = in_quotes(proto.values().name());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const Index count = element_count(shape);
  shaped::require_weights(count);
  // An index is one place in row-major order, or one position for each axis.
  const Shape lengths = indices.rank() == 1 ? Shape{count} : shape;
  require(!is_float(indices.element) && indices.size() == entries.size() * std::ssize(lengths),
          "the indices of the sparse tensor {} do not match its values", name);
  Matrix values = Matrix::Zero(count, 1);
  auto position = indices.constants().begin();
  Index previous = -1;
  for (const double value : entries.constants()) {
    Index place = 0;
    for (const Index length : lengths) {
      require(0 <= *position && *position < static_cast<double>(length),
              "the sparse tensor {} has an index outside its shape", name);
      place = place * length + static_cast<Index>(*position++);
    }
    require(std::exchange(previous, place) < place,
            "the indices of the sparse tensor {} do not ascend", name);
    values(place) = value;
  }
  return Tensor::constant(shape, entries.element, std::move(values));
}

}  // namespace kinkbound::io
