#include "formats/weights/flax.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "formats/containers/file.hpp"
#include "formats/policy/stored_normaliser.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/layers.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxFlaxDepth = 64;
constexpr size_t kMaxFlaxName = 1024;

/// Takes the parser's events and ignores them. Events, rather than a tree, because the parser
/// recurses without a limit unless a handler stops it.
class MessagePackEvents : public nlohmann::json::json_sax_t {
 public:
  void parse(std::string_view bytes) {
    nlohmann::json::sax_parse(bytes, this, nlohmann::json::input_format_t::msgpack);
  }

  bool null() override { return value(); }
  bool boolean(bool /*unused*/) override { return value(); }
  bool number_integer(number_integer_t /*unused*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*unused*/) override { return value(); }
  bool number_float(number_float_t /*unused*/, const string_t& /*unused*/) override {
    return value();
  }
  bool string(string_t& /*unused*/) override { return value(); }
  bool binary(binary_t& /*unused*/) override { return value(); }
  bool start_object(size_t /*unused*/) override { return enter(false); }
  bool start_array(size_t /*unused*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    levels_.back().key = name.substr(0, kMaxFlaxName + 1);
    return true;
  }
  bool parse_error(size_t place, const std::string& /*unused*/,
                   const nlohmann::json::exception& /*unused*/) override {
    refuse(
        "the MessagePack file is truncated or damaged, or has a key that is no string, near byte "
        "{}: save it with flax.serialization.to_bytes",
        place);
  }

 protected:
  /// The keys and positions that lead to the current value, with dots between.
  [[nodiscard]] std::string path() const {
    std::string name;
    for (const Level& level : levels_) {
      name = joined_name(name, level.is_list ? std::to_string(level.count) : level.key);
      require(name.size() <= kMaxFlaxName, "a name in the file is over the limit of {} bytes",
              kMaxFlaxName);
    }
    return name;
  }
  [[nodiscard]] bool is_under(std::string_view key) const {
    return std::ranges::count(levels_, key, &Level::key) > 0;
  }
  bool value() {
    if (!levels_.empty()) {
      ++levels_.back().count;
    }
    return true;
  }

 private:
  struct Level {
    bool is_list;
    size_t count = 0;
    std::string key{};
  };

  bool enter(bool is_list) {
    require(levels_.size() < kMaxFlaxDepth, "the file nests past the limit of {} levels",
            kMaxFlaxDepth);
    levels_.push_back({is_list});
    return true;
  }
  bool leave() {
    levels_.pop_back();
    return value();
  }

  std::vector<Level> levels_;
};

std::string_view chars_of(const std::vector<std::uint8_t>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class FlaxArray : public MessagePackEvents {
 public:
  bool number_unsigned(number_unsigned_t length) override {
    require(shape_.size() < kMaxRank && length <= kMaxElements, "its shape is past the limits");
    shape_.push_back(static_cast<Index>(length));
    return value();
  }
  bool string(string_t& name) override {
    type_ = name;
    return value();
  }
  bool binary(binary_t& bytes) override {
    bytes_ = std::make_shared<std::vector<std::uint8_t>>(std::move(bytes));
    return value();
  }

  [[nodiscard]] LazyTensor tensor(const std::string& name) const {
    static const std::map<std::string_view, Element> elements{{"float64", Element::f64},
                                                              {"float32", Element::f32},
                                                              {"float16", Element::f16},
                                                              {"bfloat16", Element::bf16}};
    require(bytes_ != nullptr, "it holds no bytes");
    const auto element = elements.find(type_);
    if (element == elements.end()) {
      return {shape_, [name, type = type_](double*) {
                refuse("tensor {} has the type {}, but weights must be floats of 16 to 64 bits",
                       in_quotes(name), in_quotes(type));
              }};
    }
    require(std::ssize(*bytes_) == element_count(shape_) * byte_size(element->second),
            "its {} bytes do not fit its shape {}", bytes_->size(), shape_text(shape_));
    return {shape_, [bytes = bytes_, kind = element->second](double* out) {
              decode(kind, chars_of(*bytes), out);
            }};
  }

 private:
  Shape shape_;
  std::string type_;
  std::shared_ptr<const std::vector<std::uint8_t>> bytes_;
};

class FlaxTree : public MessagePackEvents {
 public:
  bool binary(binary_t& bytes) override {
    constexpr std::uint64_t kArray = 1;
    constexpr std::uint64_t kScalar = 3;
    // A TrainState holds its optimiser's moments, which have the shapes of the weights.
    const bool trains = is_under("opt_state") || is_under("param_states") || is_under("step");
    if ((bytes.subtype() == kArray || bytes.subtype() == kScalar) && !trains) {
      add(chars_of(bytes));
    }
    return value();
  }

  NamedTensors file;

 private:
  void add(std::string_view bytes) {
    std::string name = path();
    // NNX wraps each array in a variable.
    if (const auto [parent, leaf] = split_name(name); leaf == "value" || leaf == "raw_value") {
      name.resize(parent.size());
    }
    try {
      FlaxArray array;
      array.parse(bytes);
      require(file.tensors.emplace(name, array.tensor(name)).second, "another has its name");
    } catch (const InputError& error) {
      refuse("tensor {}: {}", in_quotes(name), error.what());
    }
    require_tensor_count(file.tensors.size());
  }
};

/// Flax numbers layers as they are made, and `Dense(2)(relu(Dense(5)(x)))` makes the last first.
void note_reversible_order(const NamedTensors& file, const ModelRequest& request,
                           GraphModel& model) {
  Notes unused;
  const std::vector<Layer> layers =
      find_layout(policy::without_normalisers(file), request, unused).layers;
  const auto is_numbered = [](const Layer& layer) {
    return split_name(layer.prefix).leaf.starts_with("Dense_");
  };
  const auto cannot_follow = [](const Layer& layer, const Layer& next) {
    return next.outputs() != layer.inputs();
  };
  if (layers.size() > 1 && std::ranges::all_of(layers, is_numbered) &&
      std::ranges::adjacent_find(layers, cannot_follow) == layers.end()) {
    model.guesses.push_back(
        {"the order of the layers",
         fmt::format("give `layers` {} or the reverse, since both fit, and Flax numbers layers as "
                     "they are made",
                     chain_text(layers))});
  }
}

}  // namespace

bool is_flax(std::string_view bytes) {
  const auto byte = [&](size_t place) {
    return place < bytes.size() ? static_cast<unsigned char>(bytes[place]) : 0U;
  };
  // A map of up to 15 or 65,535 entries, and then a string.
  const bool small_map = byte(0) > 0x80 && byte(0) <= 0x8f;
  const unsigned key = byte(small_map ? 1 : 3);
  return (small_map || byte(0) == 0xde) && ((key > 0xa0 && key <= 0xbf) || key == 0xd9);
}

GraphModel parse_flax(std::string_view bytes, const ModelRequest& request) {
  FlaxTree tree;
  tree.parse(bytes);
  GraphModel model = graph_from_tensors(tree.file, request);
  if (request.layers.empty()) {
    note_reversible_order(tree.file, request, model);
  }
  return model;
}

}  // namespace kinkbound::io
