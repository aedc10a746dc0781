#include "proof/cells/exact_walls.hpp"

#include <algorithm>
#include <bit>

#include "proof/cells/gordan.hpp"

namespace kinkbound::proof {
namespace {

/// Products of big integers for one unit, about a tenth of a second.
constexpr Index kMostWorkOnAForm = Index{1} << 21;

bool is_zero(const std::vector<mpz_class>& row) {
  return std::ranges::all_of(row, [](const mpz_class& entry) { return entry == 0; });
}

}  // namespace

void ExactWalls::Dyadic::add_product(double factor, const Dyadic& other, mpz_class& scratch) {
  if (factor == 0 || other.mantissa == 0) {
    return;
  }
  int power = 0;
  const auto whole = static_cast<long>(std::frexp(factor, &power) * 0x1p53);
  const int zeros = std::countr_zero(static_cast<unsigned long>(whole));
  const long place = other.exponent + power - 53 + zeros;
  if (mantissa == 0) {
    exponent = place;
  } else if (place < exponent) {
    mantissa <<= exponent - place;
    exponent = place;
  }
  scratch = other.mantissa * (whole >> zeros);
  scratch <<= place - exponent;
  mantissa += scratch;
}

// Turns the weight of a unit's value into that of its pre-activation.
bool ExactWalls::pass_unit(Index node, Index entry, Dyadic& weight, Form& form) {
  const GraphProblem& problem = kinks_.problem();
  const Index unit = problem.first_unit[node] + entry;
  const Index piece = kinks_.piece(unit, path_.sides());
  if (piece < 0) {
    return false;
  }
  for (Index kink = kinks_.first(unit); kink < kinks_.first(unit + 1); ++kink) {
    form.depth = larger(form.depth, path_.depth_of(kink));
  }
  const Activation& activation = problem.nodes[node].activation(entry);
  const std::vector<double>& breakpoints = activation.breakpoints();
  Dyadic& constant = form.entries.back();
  constant.add_product(activation.parameter(), weight, scratch_);
  Dyadic sloped;
  for (Index k = 0; k <= piece; ++k) {
    // Each piece starts at the breakpoint before it, and the first is anchored at its end.
    const double start = breakpoints.empty() ? 0 : breakpoints[larger<Index>(k - 1, 0)];
    constant.add_product(start, sloped, scratch_);
    sloped.mantissa = 0;
    sloped.add_product(activation.slopes()[k], weight, scratch_);
    constant.add_product(-start, sloped, scratch_);
  }
  std::swap(weight, sloped);
  return true;
}

// Hands the weight of a pre-activation to the values that it reads.
bool ExactWalls::substitute(Index node, Index entry, const Dyadic& weight, Form& form) {
  const GraphProblem& problem = kinks_.problem();
  form.entries.back().add_product(problem.nodes[node].bias[entry], weight, scratch_);
  for (const GraphTerm& term : problem.nodes[node].terms) {
    term.step.for_each_in_row(entry, [&](Index column, double factor) {
      if (factor != 0) {
        add_weight(problem.first_value[term.source] + column, factor, weight);
      }
    });
  }
  return work_left_ >= 0;
}

void ExactWalls::add_weight(Index value, double factor, const Dyadic& weight) {
  if (!listed_[value]) {
    listed_[value] = true;
    pending_.push_back(value);
    std::ranges::push_heap(pending_);
  }
  weights_[value].add_product(factor, weight, scratch_);
  --work_left_;
}

// The pass goes backwards, so that the weight of an open unit may cancel, as in a maximum.
const ExactWalls::Form* ExactWalls::form_of(Index unit) {
  Form& form = forms_[unit];
  if (path_.stamp(form.depth) == form.stamp) {
    return &form;
  }
  const GraphProblem& problem = kinks_.problem();
  weights_.resize(problem.first_value.back());
  listed_.resize(weights_.size());
  form = {std::vector<Dyadic>(problem.inputs() + 1)};
  work_left_ = kMostWorkOnAForm;
  const Index top = problem.node_of(unit);
  bool affine = substitute(top, unit - problem.first_unit[top], {1, 0}, form);
  while (!pending_.empty()) {
    std::ranges::pop_heap(pending_);
    const Index value = pending_.back();
    pending_.pop_back();
    const Index node = problem.node_of_value(value);
    const Index entry = value - problem.first_value[node];
    Dyadic& weight = weights_[value];
    if (node == 0) {
      form.entries[entry] = weight;
    } else if (affine && weight.mantissa != 0) {
      affine = (!problem.nodes[node].has_units() || pass_unit(node, entry, weight, form)) &&
               (weight.mantissa == 0 || substitute(node, entry, weight, form));
    }
    weight.mantissa = 0;
    listed_[value] = false;
  }
  if (!affine) {
    return nullptr;
  }
  form.stamp = path_.stamp(form.depth);
  return &form;
}

ExactWalls::WholeRow ExactWalls::row_of(const WallName& wall) {
  const Dyadic one{1, 0};
  std::vector<Dyadic> entries(kinks_.problem().inputs() + 1);
  if (wall.kind == WallName::Kind::input) {
    entries[wall.index] = one;
  } else if (const Form* form = wall.kind == WallName::Kind::unit ? form_of(wall.index) : nullptr) {
    entries = form->entries;
  } else {
    return {};
  }
  entries.back().add_product(-wall.level, one, scratch_);
  long lowest = std::numeric_limits<long>::max();
  for (const Dyadic& entry : entries) {
    lowest = entry.mantissa == 0 ? lowest : smaller(lowest, entry.exponent);
  }
  WholeRow row(entries.size());
  for (size_t k = 0; k < row.size(); ++k) {
    if (entries[k].mantissa != 0) {
      row[k] = (entries[k].mantissa << (entries[k].exponent - lowest)) * wall.sign;
    }
  }
  return row;
}

// An affine function that is not 0 everywhere is 0 on no volume, so its wall may be taken as
// strict.
bool ExactWalls::leave_no_volume(std::span<const WallName> walls) {
  std::vector<WholeRow> rows{WholeRow(kinks_.problem().inputs() + 1)};
  rows[0].back() = 1;
  for (const WallName& wall : walls) {
    if (WholeRow row = row_of(wall); !is_zero(row)) {
      rows.push_back(std::move(row));
    }
  }
  return some_sum_cancels(rows);
}

bool ExactWalls::imply(std::span<const WallName> walls, WallName wall) {
  const WholeRow row = row_of(wall);
  if (is_zero(row)) {
    return !row.empty();
  }
  std::vector<WallName> all(walls.begin(), walls.end());
  wall.sign = -wall.sign;
  all.push_back(wall);
  return leave_no_volume(all);
}

}  // namespace kinkbound::proof
