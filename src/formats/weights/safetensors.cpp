#include "formats/weights/safetensors.hpp"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "formats/containers/file.hpp"
#include "formats/weights/parametrizations.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

using ByteRange = std::pair<Index, Index>;

Element safetensors_element(const std::string& dtype, const std::string& name) {
  static const std::map<std::string_view, Element> floats = {
      {"F64", Element::f64}, {"F32", Element::f32}, {"F16", Element::f16}, {"BF16", Element::bf16}};
  const auto found = floats.find(dtype);
  require(found != floats.end(), "tensor {} has the dtype {}: save it as F64, F32, F16 or BF16",
          in_quotes(name), in_quotes(dtype));
  return found->second;
}

Shape whole_numbers(const nlohmann::json& entry, const char* key, const std::string& name) {
  const auto list = entry.find(key);
  const auto is_whole = [](const nlohmann::json& item) {
    return item.is_number_unsigned() && item.get<Index>() >= 0;
  };
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_whole)) {
    refuse("tensor {} has no valid '{}' in the header", in_quotes(name), key);
  }
  return list->get<Shape>();
}

ByteRange byte_range(const nlohmann::json& entry, const std::string& name, Index available) {
  const Shape offsets = whole_numbers(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    refuse("tensor {} has no valid 'data_offsets' in the header", in_quotes(name));
  }
  if (offsets[1] > available) {
    refuse("the file is truncated: tensor {} ends at byte {} of the data, but there are only {}",
           in_quotes(name), offsets[1], available);
  }
  return {offsets[0], offsets[1]};
}

LazyTensor lazy_tensor(const nlohmann::json& entry, const std::string& name,
                       std::string_view bytes) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) {
    refuse("tensor {} has no valid 'dtype' in the header", in_quotes(name));
  }
  const Shape shape = whole_numbers(entry, "shape", name);
  return {shape, [=, type = dtype->get<std::string>()](double* out) {
            const Element element = safetensors_element(type, name);
            const Index needed = element_count(shape) * byte_size(element);
            require(needed == std::ssize(bytes),
                    "tensor {} has {} bytes, but its shape {} takes {}", in_quotes(name),
                    bytes.size(), shape_text(shape), needed);
            decode(element, bytes, out);
          }};
}

// The format demands this, and it exposes a tensor that a repeated name would hide.
void require_exact_cover(std::vector<ByteRange> ranges, Index size) {
  std::ranges::sort(ranges);
  ranges.emplace_back(size, size);
  Index covered = 0;
  for (const auto& [begin, end] : ranges) {
    require(begin == covered, "the file is damaged: byte {} of the data belongs to {}",
            std::min(begin, covered), begin < covered ? "two tensors" : "no tensor");
    covered = end;
  }
}

void read_metadata(const nlohmann::json& metadata, NamedTensors& file) {
  if (const auto format = metadata.find("kinkbound_format"); format != metadata.end()) {
    require(format->is_string(), "the 'kinkbound_format' in the metadata is not text");
    require(*format == "1",
            "the network is saved in format {}, but this kinkbound reads format 1: upgrade it",
            in_quotes(format->get<std::string>()));
  }
  if (const auto activation = metadata.find("activation"); activation != metadata.end()) {
    require(activation->is_string(), "the 'activation' in the metadata is not text");
    file.activation = activation->get<std::string>();
  }
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

NamedTensors parse_safetensors(std::string_view bytes) {
  require(is_safetensors(bytes), "this is not a safetensors file");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  require(length <= kMaxHeaderBytes, "the safetensors header is over the limit of {} bytes",
          kMaxHeaderBytes);
  require(length <= bytes.size() - kLengthBytes,
          "the file is truncated inside its safetensors header");
  const auto header = nlohmann::json::parse(bytes.substr(kLengthBytes, length), nullptr, false);
  require(header.is_object(), "the file is damaged: its safetensors header is not valid JSON");
  const std::string_view data = bytes.substr(kLengthBytes + length);

  NamedTensors file;
  std::vector<ByteRange> ranges;
  for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
    if (name != "__metadata__") {
      const auto [begin, end] = ranges.emplace_back(byte_range(entry, name, std::ssize(data)));
      file.tensors.emplace(name, lazy_tensor(entry, name, data.substr(begin, end - begin)));
    } else {
      read_metadata(entry, file);
    }
  }
  require_exact_cover(std::move(ranges), std::ssize(data));
  apply_parametrizations(file);
  return file;
}

}  // namespace kinkbound::io
