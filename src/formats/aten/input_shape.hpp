// Which shape a module's input has, and whether its first axis is a batch. PyTorch code does not
// say, so the module is read with several shapes, and the graphs are compared.
#pragma once

#include <functional>
#include <optional>

#include "kinkbound/io.hpp"
#include "lower/elements.hpp"

namespace kinkbound::io::aten {

/// One for each tensor that the module takes.
using Shapes = std::vector<Shape>;

struct Reading {
  GraphModel model;
  Shapes shapes;
  /// False if the steps show that the first axis is a batch.
  bool may_mix_rows = true;
  /// False if the steps treat all vectors along the last axis alike and alone.
  bool uses_axes = true;
  /// Whether the output has several axes, and 1 as the length of the first.
  bool returns_one_row = false;
};

/// Empty if the module does not take these shapes. So are the results below.
using ShapeReader = std::function<std::optional<Reading>(const Shapes&)>;

/// For the shapes that a user gives. They get a batch axis, unless the module shows that it has
/// none.
std::optional<Reading> read_given(const ShapeReader& read, const Shapes& given);
/// For the shapes that the module was traced with: one row of them, or else the whole.
std::optional<Reading> read_example(const ShapeReader& read, const Shapes& example);
/// For a vector of the first of these sizes that fits. If another shape would give another
/// function, that is among the model's guesses.
std::optional<Reading> read_guessed(const ShapeReader& read, const Shape& sizes);

}  // namespace kinkbound::io::aten
