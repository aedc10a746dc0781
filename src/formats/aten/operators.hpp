// The rows of the table of operators, and what they share.
#pragma once

#include "base/require.hpp"
#include "formats/aten/value.hpp"

namespace kinkbound::io::aten {

using shaped::checked_axis;
using shaped::counting;
using shaped::entry_count;
using shaped::reshaped;
using shaped::scalar;
using shaped::TensorGraph;

/// One call, with its arguments under the names of the operator's parameters.
struct Call {
  TensorGraph& graph;
  /// Without the underscore of an operator that works in place.
  std::string_view name;
  /// Whether a weight so far was stored in float64.
  bool in_float64 = false;
  std::map<std::string_view, Value> given{};

  /// None if it was not given.
  const Value& operator[](std::string_view parameter) const;
  [[nodiscard]] Tensor self() const { return tensor("self"); }
  [[nodiscard]] Tensor tensor(std::string_view parameter) const {
    return (*this)[parameter].tensor();
  }
  [[nodiscard]] double number(std::string_view parameter, double absent) const;
  [[nodiscard]] Index integer(std::string_view parameter, Index absent) const;
  [[nodiscard]] bool flag(std::string_view parameter, bool absent = false) const;
  [[nodiscard]] std::string text(std::string_view parameter, const char* absent) const;
  /// An axis of `self`.
  [[nodiscard]] size_t axis(std::string_view parameter = "dim", Index absent = 0) const;
};

/// It treats all vectors along the last axis alike and alone, unless a constant has more axes.
constexpr unsigned kByVector = 1;
/// The result has the highest type among the operands. Without this it keeps the type it is given.
constexpr unsigned kPromotes = 2;
/// It does no arithmetic, and so rounds no constant.
constexpr unsigned kExact = 4;
constexpr unsigned kRecurrent = 8;

struct Operator {
  /// With spaces between.
  std::string_view names;
  /// In the order of the schema, with spaces between. A bar joins the names that one place has in
  /// several overloads, of which the first is used. Any other argument is refused.
  std::string_view parameters;
  Value (*lower)(const Call&);
  unsigned traits = 0;
};
using Operators = std::vector<Operator>;

Operators activation_operators();
Operators arithmetic_operators();
Operators creation_operators();
Operators indexing_operators();
Operators normalisation_operators();
Operators product_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators view_operators();
Operators window_operators();

/// What Python does with numbers, lists and None. Empty if the call is not of that kind.
std::optional<Value> python_operation(std::string_view name, const std::vector<Value>& arguments);

/// Unlike another InputError, this does not mean that PyTorch would fail, so the result is Unknown.
struct NotRead : InputError {
  using InputError::InputError;
};
constexpr const char* kNotAffine = "it is neither affine nor a known activation";
inline void read_only_if(bool condition, const char* reason) {
  if (!condition) {
    throw NotRead(reason);
  }
}

/// `value` with the dtype that `type` numbers, names or has. It is the same value for None.
Value cast(TensorGraph& graph, const Value& value, const Value& type);
/// Rounds constants toward 0, or to truths.
Tensor conformed(TensorGraph& graph, const Tensor& x, Type type);

/// Entries of `self`, in its memory.
Value viewed(const Call& call, const Selection& selection);
/// A view of `base`, or a copy.
Value perhaps_viewed(const Value& base, Tensor tensor);
/// x, with `values` broadcast to the selected entries.
Tensor overwritten(TensorGraph& graph, const Tensor& x, const Selection& where,
                   const Tensor& values);

/// One number for each channel of x, in the shape that meets it. None is `absent`.
Tensor per_channel(const Value& numbers, const Tensor& x, double absent);
/// The number in a name such as "conv2d".
size_t space_axes(const Call& call);

}  // namespace kinkbound::io::aten
