// An activation may be spelt as many elementwise steps. They are gathered as a curve, a formula for
// each element of one affine tensor, until an operator needs the result as hidden units.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "formats/onnx/node.hpp"
#include "lower/formulas/formula.hpp"

namespace kinkbound::io {

using Formulas = std::span<const Formula>;
/// What an operator does to the formulas of its operands, at one element.
using Step = std::function<Formula(Formulas)>;

/// For a tensor with several readers: lets them see that they start from this one tensor.
void share(Tensor& tensor, Reading& reading);

/// The same values with no curve: in terms of the input and of hidden units, which this makes.
Tensor settled(const Tensor& tensor, Reading& reading);
/// Gives what `settled` does if the formulas of the tensor's curve make no activation.
void set_fallback(const Tensor& tensor, std::function<Tensor()> fallback);
/// Whether the formulas make an activation.
bool can_settle(const Tensor& tensor);
/// Whether the tensor has a curve, and all its formulas pass the test.
bool all_formulas(const Tensor& tensor, bool (Formula::*test)() const);

/// Whether the operands are constants and curves of one tensor, with at least one curve, which
/// broadcasting does not enlarge.
bool on_one_curve(std::span<const Tensor> operands);
/// An affine step. The operands are `on_one_curve`.
Tensor affine_step(const Node& node, std::span<const Tensor> operands, const Step& step);
/// Any other step. Throws InputError unless the operands can be brought on one curve.
Tensor nonlinear_step(const Node& node, std::vector<Tensor> operands, const Step& step);

}  // namespace kinkbound::io
