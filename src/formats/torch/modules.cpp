#include "formats/torch/modules.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"
#include "lower/activation_names.hpp"

namespace kinkbound::io {
namespace {

struct ModuleCall {
  ModuleKind kind;
  /// A star stands for the "1d", "2d" or "3d" that ends the name of the class.
  std::string name;
  /// They are passed on under their own names, or under the one before an equals sign.
  std::vector<std::string_view> attributes{};
};

std::optional<ModuleCall> find_module_call(std::string type) {
  using enum ModuleKind;
  static const std::vector<std::string_view> statistics{"weight", "bias", "running_mean",
                                                        "running_var", "eps"};
  static const std::map<std::string_view, ModuleCall> calls{
      {"Identity", {idle, "alias"}},
      {"Dropout", {idle, "alias"}},
      {"Dropout*", {idle, "alias"}},
      {"AlphaDropout", {idle, "alias"}},
      {"FeatureAlphaDropout", {idle, "alias"}},
      {"Flatten", {idle, "flatten", {"start_dim", "end_dim"}}},
      {"Linear", {dense, "linear", {"weight", "bias"}}},
      {"NonDynamicallyQuantizableLinear", {dense, "linear", {"weight", "bias"}}},
      {"BatchNorm1d", {dense, "batch_norm", statistics}},
      {"BatchNorm*", {image, "batch_norm", statistics}},
      {"SyncBatchNorm", {image, "batch_norm", statistics}},
      {"GELU", {activation, "gelu", {"approximate"}}},
      {"ELU", {activation, "elu", {"alpha"}}},
      {"CELU", {activation, "celu", {"alpha"}}},
      {"LeakyReLU", {activation, "leaky_relu", {"negative_slope"}}},
      {"PReLU", {activation, "prelu", {"weight"}}},
      {"RReLU", {activation, "rrelu", {"lower", "upper"}}},
      {"Hardtanh", {activation, "hardtanh", {"min_val", "max_val"}}},
      {"ReLU6", {activation, "hardtanh", {"min_val", "max_val"}}},
      {"Softshrink", {activation, "softshrink", {"lambd"}}},
      {"Softplus", {activation, "softplus", {"beta", "threshold"}}},
      {"Threshold", {activation, "threshold", {"threshold", "value"}}},
      {"Softmax", {softmax, "softmax", {"dim"}}},
      {"LogSoftmax", {softmax, "log_softmax", {"dim"}}},
      {"GLU", {joint, "glu", {"dim"}}},
      {"LayerNorm", {joint, "layer_norm", {"normalized_shape", "weight", "bias", "eps"}}},
      {"RMSNorm", {joint, "rms_norm", {"normalized_shape", "weight", "eps"}}},
      {"GroupNorm", {joint, "group_norm", {"num_groups", "weight", "bias", "eps"}}},
      {"InstanceNorm*", {image, "instance_norm", statistics}},
      {"Conv*", {image, "conv*", {"weight", "bias", "stride", "padding", "dilation", "groups"}}},
      {"ConvTranspose*",
       {image,
        "conv_transpose*",
        {"weight", "bias", "stride", "padding", "dilation", "groups", "output_padding"}}},
      {"MaxPool*",
       {image, "max_pool*", {"kernel_size", "stride", "padding", "dilation", "ceil_mode"}}},
      {"AvgPool*",
       {image,
        "avg_pool*",
        {"kernel_size", "stride", "padding", "ceil_mode", "count_include_pad",
         "divisor_override"}}},
      {"AdaptiveAvgPool*", {image, "adaptive_avg_pool*", {"output_size"}}},
      {"AdaptiveMaxPool*", {image, "adaptive_max_pool*", {"output_size"}}},
      {"ZeroPad*", {image, "constant_pad_nd", {"pad=padding"}}},
      {"ConstantPad*", {image, "constant_pad_nd", {"pad=padding", "value"}}},
      {"ReflectionPad*", {image, "reflection_pad*", {"padding"}}},
      {"ReplicationPad*", {image, "replication_pad*", {"padding"}}},
      {"CircularPad*", {image, "circular_pad", {"padding"}}},
      {"Upsample", {image, "upsample"}},
      {"UpsamplingNearest*", {image, "upsample"}},
      {"UpsamplingBilinear*", {image, "upsample"}},
      {"PixelShuffle", {image, "pixel_shuffle", {"upscale_factor"}}},
      {"PixelUnshuffle", {image, "pixel_unshuffle", {"downscale_factor"}}},
      {"Unfold", {image, "im2col", {"kernel_size", "dilation", "padding", "stride"}}},
      {"Unflatten", {image, "unflatten", {"dim", "sizes=unflattened_size"}}}};
  if (const std::string name(activation_called(type, Dialect::torch_nn)); !name.empty()) {
    return ModuleCall{name == "hardswish" || name == "mish" ? joint : activation, name};
  }
  std::string axes;
  if (!calls.contains(type) &&
      (type.ends_with("1d") || type.ends_with("2d") || type.ends_with("3d"))) {
    axes = type.substr(type.size() - 2);
    type.replace(type.size() - 2, 2, "*");
  }
  if (!calls.contains(type)) {
    return std::nullopt;
  }
  ModuleCall call = calls.at(type);
  if (call.name.ends_with('*')) {
    call.name.replace(call.name.size() - 1, 1, axes);
  }
  return call;
}

ModuleCall module_call(const Located& step) {
  std::optional<ModuleCall> call = find_module_call(torch_nn_class(*step.value));
  if (!call) {
    refuse(
        "{} is not read from a pickled module: save the model with torch.export, or export it to "
        "ONNX",
        step_text(step));
  }
  return std::move(*call);
}

std::optional<aten::Value> plain_setting(const Pickled& value) {
  switch (value.kind) {
    case Pickled::Kind::none:
      return aten::Value();
    case Pickled::Kind::integer:
      return Index{value.integer};
    case Pickled::Kind::real:
      return value.real;
    case Pickled::Kind::text:
      return std::string(value.text.substr(0, 256));
    default:
      return std::nullopt;
  }
}

/// A number, a text or a short list of them.
std::optional<aten::Value> setting_of(const Pickled& value) {
  const bool is_size = python_name(value) == "torch.Size" && value.arguments != nullptr &&
                       value.arguments->items.size() == 1;
  const Pickled& list = is_size ? *value.arguments->items[0] : value;
  if (list.kind != Pickled::Kind::sequence || list.items.size() > kMaxRank) {
    return plain_setting(list);
  }
  std::vector<aten::Value> items;
  for (const Pickled* item : list.items) {
    const std::optional<aten::Value> plain = plain_setting(*item);
    if (!plain) {
      return std::nullopt;
    }
    items.push_back(*plain);
  }
  return aten::list_of(std::move(items));
}

std::string text_of(const aten::Value& value) {
  return value.is<std::string>() ? *value.as<std::string>() : "";
}

}  // namespace

ModuleKind module_kind(const Located& step) { return module_call(step).kind; }

std::optional<std::string> default_activation_operator(const std::string& type) {
  const std::optional<ModuleCall> call = find_module_call(type);
  if (!call ||
      (call->kind != ModuleKind::activation && type != "Identity" &&
       activation_called(type, Dialect::torch_nn).empty()) ||
      type == "PReLU" || type == "Threshold") {
    return std::nullopt;
  }
  return type == "ReLU6" ? "relu6" : call->name;
}

aten::Value Modules::attribute(const Located& step, std::string_view name) {
  const std::string path = joined_name(step.path, name);
  if (const auto found = weights_.tensors.find(path); found != weights_.tensors.end()) {
    const Index count = shaped::entry_count(found->second.shape);
    const auto decode = [&](double* out) {
      std::copy_n(decoded_matrix(weights_, path, count, 1, notes).data(), count, out);
    };
    if (!tensors_.contains(path)) {
      tensors_[path] = values_.decoded({found->second.shape, decode}, aten::Type::real);
      const Pickled* own = pickle.find(pickle.attribute(*step.value, "_parameters"), name);
      tensors_[path].variable()->memory->wide =
          own != nullptr && is_torch_tensor(*own) && storage_type(*own) == "DoubleStorage";
    }
    return tensors_.at(path);
  }
  const bool is_weight = name == "weight" || name == "bias";
  const Pickled* stored = is_weight
                              ? pickle.find(pickle.attribute(*step.value, "_parameters"), name)
                              : pickle.attribute(*step.value, name);
  const std::optional<aten::Value> setting =
      stored != nullptr ? setting_of(*stored) : aten::Value();
  require(
      setting && (!is_weight || (stored != nullptr && setting->is_none())),
      "the '{}' of {} is no plain tensor or Python number: convert it, or export the model to ONNX",
      name, step_text(step));
  return *setting;
}

/// `apply_parametrizations` has seen to matrices. Only the hook tells how a kernel becomes one.
aten::Value Modules::weight(aten::Machine& machine, const Located& step) {
  const auto apply = [&](std::string_view name, std::vector<aten::Value> arguments) {
    return machine.call(name, {std::move(arguments)}, step_text(step));
  };
  for (const auto& [key, hook] :
       pickle.entries(pickle.attribute(*step.value, "_forward_pre_hooks"))) {
    const std::string type = python_name(*hook);
    const Located located{step.path, hook};
    if (!torch_nn_class(*step.value).starts_with("Conv") || !type.ends_with("Norm") ||
        text_of(attribute(located, "name")) != "weight") {
      continue;
    }
    const aten::Value axis = attribute(located, "dim");
    if (type.ends_with("WeightNorm")) {
      return apply("_weight_norm",
                   {attribute(step, "weight_v"), attribute(step, "weight_g"), axis});
    }
    const aten::Value kernel = attribute(step, "weight_orig");
    const aten::Value matrix =
        apply("flatten", {apply("movedim", {kernel, axis, Index{0}}), Index{1}});
    const aten::Value image = apply("mv", {matrix, attribute(step, "weight_v")});
    return apply("div", {kernel, apply("dot", {attribute(step, "weight_u"), image})});
  }
  return attribute(step, "weight");
}

aten::Value Modules::convolve(aten::Machine& machine, const Located& step, const std::string& name,
                              aten::Arguments arguments) {
  if (const std::string mode = text_of(attribute(step, "padding_mode"));
      !mode.empty() && mode != "zeros") {
    const aten::Value amounts = attribute(step, "_reversed_padding_repeated_twice");
    require(amounts.is<aten::List>(), "{} does not tell its padding: save it again",
            step_text(step));
    arguments.positional[0] =
        machine.call("pad", {{arguments.positional[0], amounts, mode}}, step_text(step));
    arguments.keywords.erase("padding");
  }
  return machine.call(name, std::move(arguments), step_text(step));
}

aten::Value Modules::upsample(aten::Machine& machine, const Located& step, const aten::Value& x) {
  const size_t axes = std::max<size_t>(x.tensor().rank(), 2) - 2;
  const auto per_axis = [&](const char* name) {
    const aten::Value given = attribute(step, name);
    return given.is_number() ? aten::list_of(std::vector(axes, given)) : given;
  };
  const std::string mode = text_of(attribute(step, "mode"));
  require(attribute(step, "recompute_scale_factor").integers() != Shape{1},
          "{} recomputes its scale factor: give it a size", step_text(step));
  aten::Arguments arguments{{x, per_axis("size")}, {{"scale_factors", per_axis("scale_factor")}}};
  if (!mode.starts_with("nearest")) {
    arguments.positional.push_back(attribute(step, "align_corners"));
  }
  const std::string name = mode == "nearest-exact" ? "_upsample_nearest_exact" : "upsample_" + mode;
  return machine.call(fmt::format("{}{}d", name, axes), std::move(arguments), step_text(step));
}

aten::Value Modules::call(aten::Machine& machine, const Located& step, const aten::Value& x) {
  const ModuleCall known = module_call(step);
  const std::string place = step_text(step);
  machine.graph.name(step.path);
  aten::Arguments arguments{{x}};
  for (const std::string_view entry : known.attributes) {
    const std::string_view name = entry.substr(entry.find('=') + 1);
    arguments.keywords[std::string(entry.substr(0, entry.find('=')))] =
        name == "weight" ? weight(machine, step) : attribute(step, name);
  }
  require(attribute(step, "return_indices").integers() != Shape{1}, "{} returns indices too",
          place);
  if (known.name.starts_with("conv")) {
    return convolve(machine, step, known.name, std::move(arguments));
  }
  if (known.name == "instance_norm") {
    require(
        x.tensor().rank() == static_cast<size_t>(torch_nn_class(*step.value).end()[-2] - '0') + 2,
        "shapes do not match: {} is given {}", place, shape_text(x.tensor().shape));
    arguments.keywords["use_input_stats"] = arguments.keywords["running_mean"].is_none();
  }
  if (known.name == "upsample") {
    return upsample(machine, step, x);
  }
  if (known.name == "celu" && attribute(step, "alpha").number() > 0) {
    // Stored certificates name this form: alpha * elu(x / alpha).
    const double alpha = attribute(step, "alpha").number();
    const aten::Value inner = machine.call("mul", {{x, 1 / alpha}}, place);
    machine.graph.assume_rounding();
    return machine.call("mul", {{machine.call("elu", {{inner}}, place), alpha}}, place);
  }
  const aten::Value result = machine.call(known.name, std::move(arguments), place);
  return result.is<aten::List>() ? result.items()[0] : result;
}

}  // namespace kinkbound::io
