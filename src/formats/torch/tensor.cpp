#include "formats/torch/tensor.hpp"

#include <algorithm>
#include <map>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"

namespace kinkbound::io {
namespace {

std::string last_name(const Pickled& value) {
  return std::string(split_name(python_name(value)).leaf);
}

void require_sound_tensor(bool sound) {
  require(sound, "the record of a tensor is damaged: copy or save the file again");
}

Index tensor_number(const Pickled* value) {
  require_sound_tensor(value->kind == Pickled::Kind::integer && value->integer >= 0);
  return value->integer;
}

Shape tensor_numbers(const Pickled* list) {
  if (list->kind == Pickled::Kind::object && python_name(*list) == "torch.Size") {
    require_sound_tensor(list->arguments->items.size() == 1);
    list = list->arguments->items[0];
  }
  require_sound_tensor(list->kind == Pickled::Kind::sequence);
  require(list->items.size() <= kMaxRank, "a tensor has {} axes, over the limit of {}",
          list->items.size(), kMaxRank);
  Shape numbers;
  std::ranges::transform(list->items, std::back_inserter(numbers), tensor_number);
  return numbers;
}

/// One of the functions in torch._utils that make a tensor, with its arguments.
struct Rebuild {
  std::string function;
  std::span<Pickled* const> arguments;

  [[nodiscard]] bool is_dense() const {
    return function == "_rebuild_tensor" || function == "_rebuild_tensor_v2" ||
           function == "_rebuild_tensor_v3";
  }
};

Rebuild innermost_rebuild(const Pickled& value) {
  constexpr int kMostWrappers = 8;
  Rebuild call{last_name(value), value.arguments->items};
  for (int depth = 0; depth < kMostWrappers && !call.arguments.empty(); ++depth) {
    const Pickled& first = *call.arguments[0];
    if (call.function.starts_with("_rebuild_from_type") && call.arguments.size() >= 3) {
      const std::string type = python_name(*call.arguments[1]);
      if (type != "torch.Tensor" && type != "torch.nn.parameter.Parameter") {
        return {type, {}};
      }
      call = {last_name(first), call.arguments[2]->items};
    } else if ((call.function.starts_with("_rebuild_parameter") || call.function == "Parameter" ||
                call.function == "_rebuild_device_tensor_from_cpu_tensor") &&
               is_torch_tensor(first)) {
      call = {last_name(first), first.arguments->items};
    } else {
      break;
    }
  }
  return call;
}

Element torch_element(const std::string& type, const std::string& name, bool integers) {
  if (integers && is_index_type(type)) {
    const Element whole = type == "LongStorage" ? Element::i64 : Element::i32;
    return type == "BoolStorage" ? Element::u8 : whole;
  }
  static const std::map<std::string_view, Element> floats = {
      {"DoubleStorage", Element::f64},
      {"FloatStorage", Element::f32},
      {"HalfStorage", Element::f16},
      {"BFloat16Storage", Element::bf16},
      {"float8_e4m3fn", Element::f8_e4m3},
      {"float8_e5m2", Element::f8_e5m2},
      {"float8_e4m3fnuz", Element::f8_e4m3_fnuz},
      {"float8_e5m2fnuz", Element::f8_e5m2_fnuz}};
  const auto found = floats.find(type);
  require(found != floats.end(), "tensor {} has the type {}: convert it with .float()",
          in_quotes(name), in_quotes(type));
  return found->second;
}

// A tensor may carry flags for operations that are still to be applied.
bool is_negated(const Rebuild& call, const std::string& name) {
  const size_t place = call.function == "_rebuild_tensor_v3" ? 7 : 6;
  if (call.arguments.size() <= place) {
    return false;
  }
  const std::vector<Pickled*>& flags = call.arguments[place]->items;
  bool negated = false;
  for (size_t i = 0; i + 1 < flags.size(); i += 2) {
    require(flags[i]->text == "neg" || flags[i]->text == "conj",
            "tensor {} has the flag {}: save a .clone() of it", in_quotes(name),
            in_quotes(flags[i]->text));
    negated = negated || (flags[i]->text == "neg" && flags[i + 1]->integer != 0);
  }
  return negated;
}

void decode_torch_tensor(const Rebuild& call, const std::string& name, const Storages& storages,
                         double* out) {
  const StorageId storage = storage_id(*call.arguments[0]);
  const bool names_type = call.function == "_rebuild_tensor_v3";
  require_sound_tensor(!names_type || call.arguments.size() >= 7);
  const Element element = torch_element(names_type ? last_name(*call.arguments[6]) : storage.type,
                                        name, storages.integers);
  const StridedView view{tensor_numbers(call.arguments[2]), tensor_numbers(call.arguments[3]),
                         tensor_number(call.arguments[1])};
  const Index count = element_count(view.shape);
  if (count == 0) {
    return;
  }
  const std::string_view bytes = storages.bytes(storage.key);
  const Index first = std::min(storage.offset, std::ssize(bytes) / byte_size(element));
  decode_view(view, element, bytes.substr(first * byte_size(element)), storages.big_endian, name,
              out);
  if (is_negated(call, name)) {
    std::transform(out, out + count, out, std::negate<>());
  }
}

}  // namespace

bool StridedView::lies_within(Index available) const {
  Index room = available - 1 - offset;
  for (size_t axis = 0; axis < shape.size() && room >= 0; ++axis) {
    const Index steps = shape[axis] - 1;
    room = steps > 0 && strides[axis] > room / steps ? -1 : room - steps * strides[axis];
  }
  return room >= 0;
}

Index StridedView::place(Index number) const {
  Index found = offset;
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) {
    found += number % shape[axis] * strides[axis];
  }
  return found;
}

void decode_view(const StridedView& view, Element element, std::string_view bytes, bool big_endian,
                 const std::string& name, double* out) {
  const Index size = byte_size(element);
  require_sound_tensor(view.shape.size() == view.strides.size() && view.offset >= 0 &&
                       std::ranges::all_of(view.strides, [](Index step) { return step >= 0; }));
  require(view.lies_within(std::ssize(bytes) / size),
          "the file is damaged: tensor {} reaches outside its storage", in_quotes(name));
  const Index count = element_count(view.shape);
  const Index length = view.shape.empty() ? 1 : view.shape.back();
  const Index stride = length == 1 ? 1 : view.strides.back();
  std::string gathered;
  for (Index first = 0; first < count; first += length) {
    const Index start = view.place(first);
    if (stride == 1 && !big_endian) {
      decode(element, bytes.substr(start * size, length * size), out + first);
      continue;
    }
    gathered.clear();
    for (Index i = 0; i < length; ++i) {
      gathered += bytes.substr((start + i * stride) * size, size);
      if (big_endian) {
        std::reverse(gathered.end() - size, gathered.end());
      }
    }
    decode(element, gathered, out + first);
  }
}

bool is_storage(const Pickled& value) {
  return value.kind == Pickled::Kind::persistent && value.arguments->items.size() >= 5 &&
         value.arguments->items[0]->text == "storage";
}

StorageId storage_id(const Pickled& value) {
  require_sound_tensor(is_storage(value));
  // ("storage", type, key, device, length), and in the old format None or (key, offset, length).
  const std::vector<Pickled*>& fields = value.arguments->items;
  require_sound_tensor(fields[2]->kind == Pickled::Kind::text && fields[2]->text.size() <= 256);
  const bool is_part = fields.size() > 5 && fields[5]->items.size() == 3;
  return {fields[2]->text, last_name(*fields[1]), is_part ? tensor_number(fields[5]->items[1]) : 0};
}

Index storage_element_size(const StorageId& storage) {
  static const std::map<std::string_view, Index> sizes = {
      {"ComplexDoubleStorage", 16}, {"ComplexFloatStorage", 8}, {"DoubleStorage", 8},
      {"LongStorage", 8},           {"FloatStorage", 4},        {"IntStorage", 4},
      {"QInt32Storage", 4},         {"HalfStorage", 2},         {"BFloat16Storage", 2},
      {"ShortStorage", 2},          {"CharStorage", 1},         {"ByteStorage", 1},
      {"BoolStorage", 1},           {"UntypedStorage", 1},      {"QInt8Storage", 1},
      {"QUInt8Storage", 1},         {"QUInt4x2Storage", 1},     {"QUInt2x4Storage", 1}};
  const auto found = sizes.find(storage.type);
  require(found != sizes.end(), "the storage type {} is not known: save with a current PyTorch",
          in_quotes(storage.type));
  return found->second;
}

bool is_torch_tensor(const Pickled& value) {
  if (value.kind != Pickled::Kind::object) {
    return false;
  }
  const std::string name = python_name(value);
  return name.starts_with("torch._utils._rebuild_") ||
         name.starts_with("torch._tensor._rebuild_") ||
         name.starts_with("torch.tensor._rebuild_") || name.starts_with("torch.nn.parameter.");
}

std::string storage_type(const Pickled& value) {
  const Rebuild call = innermost_rebuild(value);
  return call.is_dense() && !call.arguments.empty() ? storage_id(*call.arguments[0]).type : "";
}

bool is_index_type(const std::string& type) {
  return type == "LongStorage" || type == "IntStorage" || type == "BoolStorage";
}

std::string torch_tensor_fault(const Pickled& value) {
  const Rebuild call = innermost_rebuild(value);
  if (call.is_dense()) {
    return "";
  }
  static const std::map<std::string_view, const char*> faults = {
      {"_rebuild_sparse_tensor", "is sparse: convert it with .to_dense()"},
      {"_rebuild_qtensor", "is quantised: convert it with .dequantize(), or export to ONNX"},
      {"_rebuild_meta_tensor_no_storage", "is on the meta device, and has no values"}};
  const auto found = faults.find(call.function);
  return found != faults.end()
             ? found->second
             : fmt::format("is made by {}: save a plain, dense tensor", in_quotes(call.function));
}

LazyTensor torch_tensor(const Pickled& value, const std::string& name, const Storages& storages) {
  const Rebuild call = innermost_rebuild(value);
  if (!call.is_dense()) {
    return {{}, [&value, name](double*) {
              refuse("tensor {} {}", in_quotes(name), torch_tensor_fault(value));
            }};
  }
  require_sound_tensor(call.arguments.size() >= 4);
  return {tensor_numbers(call.arguments[2]),
          [call, name, &storages](double* out) { decode_torch_tensor(call, name, storages, out); }};
}

}  // namespace kinkbound::io
