// A file of version 7.3 is HDF5. Each array has its MATLAB class as an attribute, and its axes in
// reverse, so its entries are in column-major order. Cells and arrays of structs hold references.
#include <algorithm>
#include <array>

#include "base/require.hpp"
#include "formats/containers/hdf5/hdf5.hpp"
#include "formats/mat/array.hpp"

namespace kinkbound::io {
namespace version73 {
namespace {

using hdf5::Node;
using Kind = MatArray::Kind;

constexpr double kMostSparseEntries = 1 << 25;
constexpr std::array<std::string_view, 11> kNumberClasses{"double", "single", "logical", "int8",
                                                          "uint8",  "int16",  "uint16",  "int32",
                                                          "uint32", "int64",  "uint64"};

MatArray array_of(const Node& node);

MatArray described(Kind kind, const char* description, Shape shape = {}) {
  MatArray array;
  array.kind = kind;
  array.description = description;
  array.shape = std::move(shape);
  return array;
}

Shape matlab_shape(const Node& node) {
  Shape shape(node.shape.rbegin(), node.shape.rend());
  shape.resize(std::max<size_t>(shape.size(), 2), 1);
  return shape;
}

MatNumbers numbers_of(const Node* node) {
  return {node != nullptr ? node->numbers : "", Element::f64};
}

/// A sparse matrix with no entries has no row numbers.
MatArray indices_of(const Node* node) {
  MatArray indices;
  indices.numbers = numbers_of(node);
  for (Index k = 0; k < indices.numbers.size(); ++k) {
    require(indices.numbers[k] >= 0 && indices.numbers[k] <= kMostSparseEntries,
            "the MATLAB file is damaged: a sparse matrix has wrong indices");
  }
  return indices;
}

MatArray sparse_matrix(const Node& group) {
  const MatNumbers rows = numbers_of(group.attribute("MATLAB_sparse"));
  const Index columns = numbers_of(group.child("jc")).size() - 1;
  require(rows.size() == 1 && rows[0] >= 0 && columns >= 0,
          "the MATLAB file is damaged: a sparse matrix has no size");
  const Node* entries = group.child("data");
  if (entries != nullptr && entries->kind != Node::Kind::floats) {
    return described(Kind::unread, "sparse, and logical or complex");
  }
  if (rows[0] < 1 || columns == 0) {
    return {};
  }
  if (rows[0] * static_cast<double>(columns) > kMostSparseEntries) {
    return described(Kind::unread, "sparse with over 2^25 entries (store it with full)");
  }
  MatArray matrix =
      described(Kind::sparse, "a sparse matrix", {static_cast<Index>(rows[0]), columns});
  matrix.numbers = numbers_of(entries);
  matrix.items = {indices_of(group.child("ir")), indices_of(group.child("jc"))};
  return matrix;
}

MatArray structure(const Node& group) {  // NOLINT(misc-no-recursion): the tree's depth is limited
  const auto lists_elements = [](const Node& field) {
    return field.kind == Node::Kind::references && field.attribute("MATLAB_class") == nullptr;
  };
  const bool several = !group.children.empty() && lists_elements(group.children[0]);
  MatArray array = described(Kind::structure, "a struct",
                             several ? matlab_shape(group.children[0]) : Shape{1, 1});
  for (Index element = 0; element < element_count(array.shape); ++element) {
    for (const Node& field : group.children) {
      require(!several || (lists_elements(field) && matlab_shape(field) == array.shape),
              "the MATLAB file is damaged: a struct's fields differ in size");
      array.items.push_back(array_of(several ? field.children[element] : field));
      array.items.back().name = field.name.substr(0, kMaxMatName);
    }
  }
  return array;
}

MatArray array_of(const Node& node) {  // NOLINT(misc-no-recursion)
  const std::string_view type = node.text_attribute("MATLAB_class");
  if (node.kind == Node::Kind::group) {
    if (node.attribute("MATLAB_sparse") != nullptr) {
      return sparse_matrix(node);
    }
    return type == "struct" ? structure(node) : described(Kind::unread, "an object or a function");
  }
  const MatNumbers empty = numbers_of(node.attribute("MATLAB_empty"));
  if ((empty.size() > 0 && empty[0] != 0) || element_count(node.shape) == 0) {
    return {};
  }
  if (type == "cell" && node.kind == Node::Kind::references) {
    MatArray cell = described(Kind::cell, "a cell array", matlab_shape(node));
    std::ranges::transform(node.children, std::back_inserter(cell.items), array_of);
    return cell;
  }
  if (type != "char" && std::ranges::count(kNumberClasses, type) == 0) {
    return described(Kind::unread, "an object or a function");
  }
  if (node.numbers.empty()) {
    return described(Kind::unread, "complex");
  }
  MatArray array = type == "char"
                       ? described(Kind::text, "text", matlab_shape(node))
                       : described(Kind::dense, "an array of numbers", matlab_shape(node));
  array.numbers = numbers_of(&node);
  return array;
}

}  // namespace
}  // namespace version73

MatFile parse_mat_version73(std::string_view bytes) {
  MatFile file;
  // These two hold what references point to, and the contents of objects.
  const hdf5::Node root =
      hdf5::read_tree(bytes, {"#refs#", "#subsystem#"}, file.unpacked.emplace_back());
  for (const hdf5::Node& variable : root.children) {
    file.variables.push_back(version73::array_of(variable));
    file.variables.back().name = variable.name.substr(0, kMaxMatName);
  }
  return file;
}

}  // namespace kinkbound::io
