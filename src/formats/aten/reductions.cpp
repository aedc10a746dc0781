// Sums, maxima, sorts, norms and variances along axes.
#include <algorithm>
#include <cmath>

#include "formats/aten/operators.hpp"
#include "lower/functions.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::aten {
namespace {

Value unread_places() {
  return Unknown{"the places of maxima or of sorted values jump, so they are not read"};
}

/// No axes stand for all, and a scalar has the axis 0.
shaped::Groups groups_over(const Shape& shape, const Shape& given, bool keeps_axes,
                           bool in_rising_order = true) {
  if (shape.empty()) {
    std::ranges::for_each(given, [](Index axis) { checked_axis(axis, 1); });
    return {{}, {{0}}};
  }
  const Shape axes = given.empty() ? counting(0, std::ssize(shape)) : given;
  return in_rising_order ? shaped::across_axes(shape, axes, keeps_axes)
                         : shaped::groups_along(shape, axes, keeps_axes);
}

shaped::Groups reduced_groups(const Call& call, bool in_rising_order = true) {
  call.graph.spend(entry_count(call.self().shape));
  return groups_over(call.self().shape, call["dim"].integers(), call.flag("keepdim"),
                     in_rising_order);
}

Value summed(const Call& call, const shaped::Groups& groups) {
  const Value x = cast(call.graph, call["self"], call["dtype"]);
  const Type type = call["dtype"].is_none() ? std::max(x.type(), Type::integer) : x.type();
  return fresh(conformed(call.graph, totals(call.graph, x.tensor(), groups), type), type);
}

Value cumsum(const Call& call) {
  const Shape shape = call.self().shape;
  shaped::Groups prefixes =
      shaped::running_groups(shape.empty() ? Shape{1} : shape, call["dim"].integer(), false, false);
  prefixes.shape = shape;
  for (Places& members : prefixes.members) {
    call.graph.spend(std::ssize(members));
    std::ranges::reverse(members);
  }
  return summed(call, prefixes);
}

Value extremes(const Call& call, const shaped::Groups& groups, bool largest) {
  const Tensor found = shaped::extremes(call.graph, call.self(), groups, largest);
  return fresh(conformed(call.graph, found, call["self"].type()), call["self"].type());
}

bool names_maximum(const Call& call) { return call.name.find("max") != std::string_view::npos; }

Value amax(const Call& call) {
  return extremes(call, reduced_groups(call, !call.graph.style().merges()), names_maximum(call));
}

Value pairwise(const Call& call, const Value& other) {
  const Type type = std::max(call["self"].type(), other.type());
  return fresh(names_maximum(call) ? call.graph.maximum(call.self(), other.tensor())
                                   : call.graph.minimum(call.self(), other.tensor()),
               type);
}

/// torch.max and torch.min take a second tensor, an axis, or nothing.
Value max_or_min(const Call& call) {
  if (call["dim"].variable() != nullptr) {
    return pairwise(call, call["dim"]);
  }
  return call["dim"].is_none() ? amax(call) : list_of({amax(call), unread_places()});
}

/// The first `count` values of each line along an axis, once it is sorted.
Value first_sorted(const Call& call, std::optional<Index> count, bool falling) {
  const Tensor x = call.self().rank() == 0 ? reshaped(call.self(), {1}) : call.self();
  const auto axis = static_cast<Index>(checked_axis(call.integer("dim", -1), x.rank()));
  const Index length = x.shape[axis];
  require(count.value_or(length) <= length, "shapes do not match: it takes {} values of {}",
          count.value_or(0), length);
  Places kept = counting(0, count.value_or(length));
  for (Index& position : kept) {
    position = falling ? position : length - 1 - position;
  }
  const Tensor all = call.graph.sorted(x, shaped::across_axes(x.shape, {axis}));
  Tensor first = call.graph.select(all, shaped::along(x.shape, axis, kept));
  first = call.self().rank() == 0 ? reshaped(first, {}) : first;
  return list_of({fresh(conformed(call.graph, first, call["self"].type())), unread_places()});
}

/// One overload has `stable` before the axis, but only as a keyword.
Value sort(const Call& call) { return first_sorted(call, std::nullopt, call.flag("descending")); }

Value topk(const Call& call) {
  const bool largest = call.flag("largest", true);
  if (call["k"].integer() == 1) {
    const auto groups = groups_over(call.self().shape, {call.integer("dim", -1)}, true);
    return list_of({extremes(call, groups, largest), unread_places()});
  }
  read_only_if(call.flag("sorted", true), "its order is open: give it sorted=True");
  return first_sorted(call, call["k"].integer(), largest);
}

Tensor norms(const Call& call, const shaped::Groups& groups, double order) {
  if (call["self"].varies() || (order != 1 && order != 2 && order != HUGE_VAL)) {
    return shaped::norms(call.graph, call.self(), groups, order);
  }
  const Tensor x = call.self();
  std::vector<double> numbers;
  for (const Places& members : groups.members) {
    double total = 0;
    for (const Index member : members) {
      const double size = std::abs(x.constants()[member]);
      total = order > 2 ? std::max(total, size) : total + (order == 2 ? size * size : size);
    }
    numbers.push_back(order == 2 ? std::sqrt(total) : total);
  }
  return shaped::constant(groups.shape, numbers);
}

/// Of a matrix, only the Frobenius norm is a vector's.
Value any_norm(const Call& call) {
  const size_t axes = call["dim"].is_none() ? call.self().rank() : call["dim"].integers().size();
  const bool is_plain =
      call["p"].is_none() || (call["p"].is<std::string>() && call.text("p", "") == "fro");
  read_only_if(is_plain || (axes == 1 && call["p"].is_number()), "it is a norm of matrices");
  return fresh(norms(call, reduced_groups(call), is_plain ? 2 : call["p"].number()));
}

/// var and std, alone or with the mean. One overload has `unbiased` in the place of the axes.
Value spread(const Call& given) {
  Call call = given;
  if (call["dim"].is<bool>()) {
    call.given["correction"] = std::exchange(call.given["dim"], {});
  }
  TensorGraph& graph = call.graph;
  const shaped::Groups groups = reduced_groups(call);
  const Tensor variance =
      shaped::variances(graph, call.self(), groups, call.number("correction", 1));
  const Value found =
      fresh(call.name.starts_with("std") ? graph.activate(variance, "sqrt") : variance);
  return call.name.ends_with("mean")
             ? list_of({found, fresh(shaped::means(graph, call.self(), groups))})
             : found;
}

Value log_of_summed_powers(const Call& call) {
  const shaped::Groups groups = reduced_groups(call);
  return fresh(call.graph.coupled(call.self(), groups, {LogSumExp{std::ssize(groups.members[0])}}));
}

/// Over all axes but `dim`. For -1 that is over all.
Tensor norms_except(const Call& call, double order) {
  const Shape shape = call.self().shape;
  Shape axes = counting(0, std::ssize(shape));
  if (call.integer("dim", 0) != -1) {
    axes.erase(axes.begin() + static_cast<Index>(call.axis()));
  }
  call.graph.spend(entry_count(shape));
  return norms(call, shaped::across_axes(shape, axes), order);
}

Value weight_norm(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor lengths = norms_except(call, 2);
  Value weight = fresh(graph.multiply(call.self(), graph.divide(call.tensor("g"), lengths)));
  return call.name == "_weight_norm" ? weight : list_of({weight, fresh(lengths)});
}

}  // namespace

Operators reduction_operators() {
  return {{"sum", "self dim keepdim dtype",
           [](const Call& call) { return summed(call, reduced_groups(call)); }},
          {"mean", "self dim keepdim dtype",
           [](const Call& call) {
             const Tensor x = cast(call.graph, call["self"], call["dtype"]).tensor();
             return fresh(shaped::means(call.graph, x, reduced_groups(call)));
           }},
          {"cumsum", "self dim dtype", cumsum},
          {"amax amin", "self dim keepdim", amax, kExact},
          {"max min", "self dim|other keepdim", max_or_min, kExact},
          {"maximum minimum", "self other",
           [](const Call& call) { return pairwise(call, call["other"]); }, kByVector | kExact},
          {"sort", "self dim descending stable", sort},
          {"topk", "self k dim largest sorted", topk},
          {"norm linalg_vector_norm", "self p|ord dim keepdim dtype",
           [](const Call& call) {
             return fresh(norms(call, reduced_groups(call), call.number("p", 2)));
           }},
          {"linalg_norm", "self p|ord dim keepdim dtype", any_norm},
          {"var std var_mean std_mean", "self dim correction|unbiased keepdim", spread},
          {"logsumexp", "self dim keepdim", log_of_summed_powers},
          {"frobenius_norm", "self dim keepdim",
           [](const Call& call) { return fresh(norms(call, reduced_groups(call), 2)); }},
          {"norm_except_dim", "self|v pow dim",
           [](const Call& call) { return fresh(norms_except(call, call.number("pow", 2))); }},
          {"_weight_norm _weight_norm_interface", "self|v g dim", weight_norm}};
}

}  // namespace kinkbound::io::aten
