#include "lower/formulas/unit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

constexpr double kTanhGeluCubic = 0.044715;
constexpr double kTanhGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
// PyTorch's default of 20, less the rounding of threshold / beta.
constexpr double kLeastSoftplusThreshold = 19.9;

void require_known(bool known) {
  if (!known) {
    refuse_unknown_function();
  }
}

FormulaUnit smooth_unit(std::string_view name, Polynomial input, Rational gain, Polynomial rest) {
  return {Activation::named(name), std::move(input), std::move(gain), std::move(rest), false, {}};
}

void require_continuous(const Formula& formula) {
  for (size_t k = 0; k < formula.cuts.size(); ++k) {
    const Form& point = formula.cells[2 * k + 1];
    require(formula.cells[2 * k].at(formula.cuts[k]) == point &&
                formula.cells[2 * k + 2].at(formula.cuts[k]) == point,
            "the function that it makes jumps, so it has no Lipschitz constant");
  }
}

// The activation is the identity on its last sloping piece, as ReLU, Clip and PRelu are.
FormulaUnit kinked_unit(const Formula& formula, const Polynomial& input) {
  std::vector<Rational> cuts = formula.cuts;
  std::vector<Polynomial> pieces;
  for (size_t cell = 0; cell < formula.cells.size(); cell += 2) {
    pieces.push_back(formula.cells[cell].plain);
  }
  if (input[1] < 0) {
    std::ranges::reverse(cuts);
    std::ranges::reverse(pieces);
  }
  const Polynomial& pivot = *std::find_if(
      pieces.rbegin(), pieces.rend(), [](const Polynomial& piece) { return piece.degree() == 1; });
  FormulaUnit unit{{}, input, pivot[1] / input[1], {}, false, {}};
  unit.rest = pivot + input.times(-unit.gain);
  std::vector<double> breakpoints(cuts.size());
  std::vector<double> slopes(pieces.size());
  for (size_t k = 0; k < cuts.size(); ++k) {
    breakpoints[k] = nearest_double(input.at(cuts[k]), unit.rounded);
  }
  for (size_t k = 0; k < pieces.size(); ++k) {
    slopes[k] = nearest_double(pieces[k][1] / pivot[1], unit.rounded);
  }
  const double value =
      nearest_double((pieces[0].at(cuts[0]) - unit.rest[0]) / unit.gain, unit.rounded);
  unit.activation = Activation::piecewise_linear(std::move(breakpoints), std::move(slopes), value);
  return unit;
}

FormulaUnit piecewise_linear_unit(const Formula& formula) {
  require_continuous(formula);
  if (formula.cuts.empty()) {
    return {{}, {}, 0, formula.cells[0].plain, false, {}};
  }
  const Polynomial bare = Polynomial::line(0, 1);
  FormulaUnit framed = kinked_unit(formula, formula.frame.degree() == 1 ? formula.frame : bare);
  if (framed.rounded) {
    if (FormulaUnit other = kinked_unit(formula, bare); !other.rounded) {
      return other;
    }
  }
  return framed;
}

// Three rounded constants enter the cubic coefficient. Graphs in float64 often hold float32 ones.
double cubic_tolerance(Element element) {
  if (element == Element::f16) {
    return 4 * 0x1p-11;
  }
  return element == Element::bf16 ? 4 * 0x1p-8 : 4 * 0x1p-24;
}

// w tanh(c (w + 0.044715 w^3)) = 2 gelu_tanh(w) - w. The scale of w absorbs c, but not the cubic.
FormulaUnit tanh_gelu_unit(const Form& form, Element element) {
  const Polynomial v = Polynomial::line(-form.factor.root(), 1);
  const Rational cubic = form.argument[3];
  const Polynomial linear = form.argument + (v * v * v).times(-cubic);
  require_known(linear.degree() == 1 && linear.root() == v.root());
  const Rational scale = linear[1] / kTanhGeluScale;
  const double found = Rational(cubic / (linear[1] * scale * scale)).get_d();
  require_known(std::abs(found / kTanhGeluCubic - 1) <= cubic_tolerance(element));
  FormulaUnit unit = smooth_unit("gelu_tanh", v.times(scale), 2 * form.factor[1] / scale,
                                 form.plain + form.factor.times(-1));
  unit.rounded = true;
  if (std::abs(found / kTanhGeluCubic - 1) > 0x1p-50) {
    unit.assumption = fmt::format("the cubic coefficient of GELU, {:.10g}, is taken as {}", found,
                                  kTanhGeluCubic);
  }
  return unit;
}

// A line times a gate.
FormulaUnit product_unit(Form form, Element element) {
  if (form.gate == kSigmoid) {  // sigmoid(u) = (1 + tanh(u / 2)) / 2
    const Polynomial half = form.factor.times(0.5);
    form = {form.plain + half, half, kTanh, form.argument.times(0.5)};
  }
  if (form.gate == kTanh && form.argument.degree() == 3) {
    return tanh_gelu_unit(form, element);
  }
  require_known(form.argument.degree() == 1 && form.argument.root() == form.factor.root());
  const Rational ratio = form.factor[1] / form.argument[1];
  const Polynomial rest = form.plain + form.factor.times(-1);
  if (form.gate == kTanh) {  // u tanh(u) = silu(2 u) - u
    return smooth_unit("silu", form.argument.times(2), ratio, rest);
  }
  require_known(form.gate == kErf);  // u erf(u) = sqrt(2) gelu(sqrt(2) u) - u
  const Rational root_two(std::numbers::sqrt2);
  FormulaUnit unit = smooth_unit("gelu", form.argument.times(root_two), ratio * 2 / root_two, rest);
  unit.rounded = true;
  return unit;
}

FormulaUnit one_piece_unit(const Form& form, Element element) {
  require_known(form.gate != kNoGate && form.plain.degree() <= 1 && form.factor.degree() <= 1);
  if (form.factor.degree() == 1) {
    return product_unit(form, element);
  }
  if (form.gate == kSpeltSoftplus) {
    // With the opposite input, it may need no line beside it.
    const Polynomial rest = form.plain + form.argument * form.factor;
    return rest.degree() < 1
               ? smooth_unit("softplus", form.argument.times(-1), form.factor[0], rest)
               : smooth_unit("softplus", form.argument, form.factor[0], form.plain);
  }
  require_known(form.gate != kErf && form.gate != kExp && form.argument.degree() <= 1);
  return smooth_unit(form.gate, form.argument, form.factor[0], form.plain);
}

// A curve up to the cut, and a line beyond it: ELU, or PyTorch's softplus with its threshold.
FormulaUnit two_piece_unit(const Formula& formula) {
  const bool curve_first = formula.cells[0].gate != kNoGate;
  const Form& curve = formula.cells[curve_first ? 0 : 2];
  const Form& line = formula.cells[curve_first ? 2 : 0];
  const Rational& cut = formula.cuts[0];
  const Polynomial& input = curve.argument;
  require_known(line.is_linear() && curve.plain.degree() <= 1 && curve.factor.degree() == 0 &&
                input.degree() == 1 && (input[1] > 0) == curve_first &&
                (formula.cells[1] == line.at(cut) || formula.cells[1] == curve.at(cut)));
  if (curve.gate == kSoftplus || curve.gate == kSpeltSoftplus) {
    require_known(input.at(cut) >= kLeastSoftplusThreshold &&
                  line.plain == curve.plain + input * curve.factor);
    FormulaUnit unit = smooth_unit("softplus", input, curve.factor[0], curve.plain);
    unit.assumption = "the switch from softplus to a line at its threshold is left out";
    return unit;
  }
  const Polynomial rest = curve.plain + curve.factor;
  const Polynomial rise = line.plain + rest.times(-1);
  require_known(curve.gate == kExp && input.root() == cut && rise.degree() == 1 &&
                rise.root() == cut);
  FormulaUnit unit{{}, input, rise[1] / input[1], rest, false, {}};
  unit.activation = Activation::elu(nearest_double(curve.factor[0] / unit.gain, unit.rounded));
  return unit;
}

}  // namespace

FormulaUnit unit_of(const Formula& formula, Element element) {
  if (formula.is_piecewise_linear()) {
    return piecewise_linear_unit(formula);
  }
  require_known(formula.cuts.size() <= 1);
  return formula.cuts.empty() ? one_piece_unit(formula.cells[0], element) : two_piece_unit(formula);
}

double nearest_double(const Rational& value, bool& rounded) {
  const double nearest = round_nearest(value);
  require(std::isfinite(nearest), "a constant is beyond the range of float64");
  rounded = rounded || value != nearest;
  return nearest;
}

}  // namespace kinkbound::io
