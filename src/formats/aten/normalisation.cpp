// Normalisation by the values' own statistics, and attention.
#include <limits>

#include "formats/aten/operators.hpp"
#include "lower/functions.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::aten {
namespace {

Tensor tensor_or(const Value& value, double absent) {
  return value.is_none() ? scalar(absent) : value.tensor();
}

/// The operators that the public ones call also return what their gradients need.
Value with_statistics(const Call& call, const Tensor& x) {
  const Value statistics = Unknown{"the statistics that a normalisation saves are not read"};
  if (call.name == "_fused_rms_norm") {
    return list_of({fresh(x), statistics});
  }
  return call.name.starts_with("native") ? list_of({fresh(x), statistics, statistics}) : fresh(x);
}

shaped::Groups last_axes(const Call& call) {
  const Shape shape = call.self().shape;
  const Shape last = call["normalized_shape"].integers();
  require(last.size() <= shape.size() && std::equal(last.rbegin(), last.rend(), shape.rbegin()),
          "shapes do not match: it normalises {}, and is given {}", shape_text(last),
          shape_text(shape));
  return shaped::across_axes(shape, counting(-std::ssize(last), 0));
}

Value layer_norm(const Call& call) {
  return with_statistics(
      call, shaped::layer_norm(call.graph, call.self(), last_axes(call), call.number("eps", 1e-5),
                               tensor_or(call["weight"], 1), tensor_or(call["bias"], 0)));
}

Value rms_norm(const Call& call) {
  const double own_epsilon = call.in_float64 ? std::numeric_limits<double>::epsilon()
                                             : std::numeric_limits<float>::epsilon();
  if (call["eps"].is_none()) {
    call.graph.assume(fmt::format("an RMSNorm with no eps has that of float{}, like the weights",
                                  call.in_float64 ? 64 : 32));
  }
  return with_statistics(call, shaped::rms_norm(call.graph, call.self(), last_axes(call),
                                                call.number("eps", own_epsilon),
                                                tensor_or(call["weight"], 1), scalar(0)));
}

Value by_channels(const Call& call, Index count) {
  const Tensor x = call.self();
  const shaped::Groups groups = shaped::channel_groups(x.shape, count);
  return with_statistics(
      call, shaped::layer_norm(call.graph, x, groups, call.number("eps", 1e-5),
                               per_channel(call["weight"], x, 1), per_channel(call["bias"], x, 0)));
}

Value group_norm(const Call& call) { return by_channels(call, call["groups"].integer()); }

Value by_stored_statistics(const Call& call) {
  const Tensor x = call.self();
  const auto channels = [&](const char* parameter, double absent) {
    read_only_if(!call[parameter].varies(), kNotAffine);
    return per_channel(call[parameter], x, absent);
  };
  return fresh(shaped::batch_norm(call.graph, x, channels("running_mean", 0),
                                  channels("running_var", 1), call["eps"].number(),
                                  channels("weight", 1), channels("bias", 0)));
}

Value instance_norm(const Call& call) {
  require(call.flag("use_input_stats") == call["running_mean"].is_none(),
          "it updates its running statistics: call eval() before saving");
  return call.flag("use_input_stats") ? by_channels(call, call.self().shape[call.axis("", 1)])
                                      : by_stored_statistics(call);
}

Value batch_norm(const Call& given) {
  Call call = given;
  if (call["running_mean"].is<bool>()) {  // the overload with no statistics
    call.given["eps"] = given["training"];
    call.given["running_mean"] = {};
  }
  const bool has_statistics = !call["running_mean"].is_none() && !call["running_var"].is_none();
  const Shape shape = call.self().shape;
  // InstanceNorm calls it for one image that has the channels of all.
  const bool is_one_image = !has_statistics && shape.size() > 2;
  require(is_one_image || (has_statistics && !call.flag("training")),
          "it normalises by statistics of its batch: keep running statistics, and call eval() "
          "before saving");
  Value result;
  if (is_one_image) {
    Shape axes = counting(1, std::ssize(shape));
    axes[0] = 0;
    const Tensor x = call.self();
    result = fresh(shaped::layer_norm(call.graph, x, shaped::across_axes(shape, axes),
                                      call["eps"].number(), per_channel(call["weight"], x, 1),
                                      per_channel(call["bias"], x, 0)));
  } else {
    result = by_stored_statistics(call);
  }
  const Value statistics = Unknown{"the statistics that a BatchNorm saves are not read"};
  return call.name == "batch_norm" ? result : list_of({result, statistics, statistics});
}

Value cosine_similarity(const Call& call) {
  TensorGraph& graph = call.graph;
  const Shape shape = shaped::broadcast_shape(call.self().shape, call.tensor("other").shape);
  const size_t axis = checked_axis(call.integer("dim", 1), shape.size());
  shaped::Groups groups = shaped::across_axes(shape, {static_cast<Index>(axis)});
  const double least = call.number("eps", 1e-8);
  require(least >= 0 && least < HUGE_VAL, "its eps is {}", least);
  const auto direction = [&](const Tensor& x) {
    return graph.coupled(graph.select(x, shaped::broadcast(x.shape, shape)), groups,
                         {Normalisation{shape[axis], least, true}});
  };
  const Tensor first = direction(call.self());
  const Tensor products = graph.multiply(first, direction(call.tensor("other")));
  groups.shape.erase(groups.shape.begin() + static_cast<Index>(axis));
  return fresh(shaped::totals(graph, products, groups));
}

Value dot_product_attention(const Call& call) {
  require(call.number("dropout_p", 0) == 0, "it is random: call eval() before saving");
  shaped::Attention settings{.causal = call.flag("is_causal")};
  if (!call["scale"].is_none()) {
    settings.scale = call["scale"].number();
  }
  if (const Value& mask = call["attn_mask"]; !mask.is_none()) {
    settings.mask = mask.type() == Type::boolean ? shaped::additive_mask(call.graph, mask.tensor())
                                                 : mask.tensor();
  }
  const Value mixed = fresh(shaped::attention(call.graph, call.self(), call.tensor("key"),
                                              call.tensor("value"), settings));
  return call.name.starts_with('_') ? list_of({mixed, Unknown{"its logarithms are not read"}})
                                    : mixed;
}

Tensor linear_layer(const Call& call, const Tensor& x, const std::string& weight,
                    const std::string& bias) {
  return call.graph.add(call.graph.dense(x, call.tensor(weight)), call.tensor(bias));
}

/// The fast path of nn.MultiheadAttention, on [batch, positions, features].
Tensor packed_attention(const Call& call, const std::array<Tensor, 3>& given) {
  read_only_if(call["mask"].is_none(), "its mask is not read: save the module with gradients on");
  TensorGraph& graph = call.graph;
  const Index width = call["embed_dim"].integer();
  const Index heads = call["num_heads"].integer();
  shaped::require_moderate({width, heads}, 1);
  std::vector<Tensor> parts;
  for (const Tensor& x : given) {
    require(x.rank() == 3, "shapes do not match: it is given {}", shape_text(x.shape));
    const Index first = std::ssize(parts) * width;
    const auto rows = [&](const char* name) {
      require(call.tensor(name).rank() > 0, "its {} has no rows", name);
      return graph.slice(call.tensor(name), 0, first, first + width);
    };
    const Tensor all = graph.add(graph.dense(x, rows("qkv_weight")), rows("qkv_bias"));
    parts.push_back(
        graph.transpose(reshaped(all, {x.shape[0], x.shape[1], heads, -1}), {0, 2, 1, 3}));
  }
  const Tensor mixed = shaped::attention(graph, parts[0], parts[1], parts[2], {});
  return linear_layer(call, reshaped(graph.transpose(mixed, {0, 2, 1, 3}), given[0].shape),
                      "proj_weight", "proj_bias");
}

Value multi_head_attention(const Call& call) {
  const Tensor mixed =
      packed_attention(call, {call.self(), call.tensor("key"), call.tensor("value")});
  return list_of({fresh(mixed), Unknown{"the weights of fused attention are not read"}});
}

/// The fast path of nn.TransformerEncoderLayer.
Value encoder_layer(const Call& call) {
  TensorGraph& graph = call.graph;
  const auto residual = [&](const Tensor& x, const std::string& number, const auto& branch) {
    const auto normalised = [&](const Tensor& y) {
      return shaped::layer_norm(graph, y, shaped::across_axes(y.shape, {-1}), call["eps"].number(),
                                call.tensor("norm_weight_" + number),
                                call.tensor("norm_bias_" + number));
    };
    return call.flag("norm_first") ? graph.add(x, branch(normalised(x)))
                                   : normalised(graph.add(x, branch(x)));
  };
  const Tensor attended = residual(call.self(), "1", [&](const Tensor& x) {
    return packed_attention(call, {x, x, x});
  });
  return fresh(residual(attended, "2", [&](const Tensor& x) {
    const Tensor hidden = graph.activate(linear_layer(call, x, "ffn_weight_1", "ffn_bias_1"),
                                         call.flag("use_gelu") ? "gelu" : "relu");
    return linear_layer(call, hidden, "ffn_weight_2", "ffn_bias_2");
  }));
}

}  // namespace

Tensor per_channel(const Value& numbers, const Tensor& x, double absent) {
  if (numbers.is_none()) {
    return scalar(absent);
  }
  const Index count = entry_count(numbers.tensor().shape);
  require(x.rank() >= 2 && x.shape[1] == count,
          "shapes do not match: it has {} channels, and is given {}", count, shape_text(x.shape));
  Shape shape(x.rank() - 1, 1);
  shape[0] = count;
  return reshaped(numbers.tensor(), shape);
}

Operators normalisation_operators() {
  return {
      {"layer_norm native_layer_norm", "self|input normalized_shape weight bias eps cudnn_enable",
       layer_norm},
      {"rms_norm _fused_rms_norm", "self|input normalized_shape weight eps", rms_norm},
      {"group_norm", "self|input groups|num_groups weight bias eps cudnn_enabled", group_norm},
      {"native_group_norm", "self|input weight bias N C HxW groups|group eps", group_norm},
      {"instance_norm",
       "self|input weight bias running_mean running_var use_input_stats momentum eps cudnn_enabled",
       instance_norm},
      {"batch_norm native_batch_norm _native_batch_norm_legit",
       "self|input weight bias running_mean running_var training momentum eps cudnn_enabled",
       batch_norm},
      {"_native_batch_norm_legit_no_training",
       "self|input weight bias running_mean running_var momentum eps", batch_norm},
      {"cosine_similarity", "self|x1 other|x2 dim eps", cosine_similarity},
      {"scaled_dot_product_attention",
       "self|query key value attn_mask dropout_p is_causal scale enable_gqa",
       dot_product_attention},
      {"_scaled_dot_product_flash_attention_for_cpu",
       "self|query key value dropout_p is_causal attn_mask scale", dot_product_attention},
      {"_native_multi_head_attention",
       "self|query key value embed_dim num_heads|num_head qkv_weight qkv_bias proj_weight "
       "proj_bias mask need_weights average_attn_weights mask_type",
       multi_head_attention},
      {"_transformer_encoder_layer_fwd",
       "self|src embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first "
       "eps norm_weight_1 norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 "
       "ffn_weight_2 ffn_bias_2 mask mask_type",
       encoder_layer}};
}

}  // namespace kinkbound::io::aten
