// Parts of a tree, on their way between two processes that run this same checker on one question.
// A subtree that comes back is taken as proved, since the other process's cursor has checked it.
#pragma once

#include <cstring>
#include <map>
#include <unordered_map>

#include "proof/tree/tree.hpp"

namespace kinkbound::proof {

/// Plain values, as they lie in memory. Both ends must be of one version.
class Parcel {
 public:
  explicit Parcel(std::string bytes = {}) : bytes_(std::move(bytes)) {}

  template <typename T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put_bytes(std::string_view bytes) {
    put(static_cast<std::uint32_t>(bytes.size()));
    bytes_ += bytes;
  }
  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, next(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view take_bytes() { return next(take<std::uint32_t>()); }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string_view next(size_t size);

  std::string bytes_;
  size_t place_ = 0;
};

/// Owns the nodes that it makes.
class TreeTransfer {
 public:
  static void put_path(const Node* node, Parcel& parcel);
  /// The leaf at the end of a path, in a tree of this object's own.
  Node* take_path(size_t tree, Parcel& parcel);

  /// Each leaf in `labels` keeps its place, and its label. Other parts may become one leaf each.
  static void put_subtree(const Node* root,
                          const std::unordered_map<const Node*, std::int32_t>& labels,
                          bool with_claims, Parcel& parcel);
  /// Grows a leaf into that subtree, and sets labelled[label] to each labelled leaf.
  void graft(Node* leaf, Parcel& parcel, std::vector<Node*>& labelled);

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  void* allocate(size_t size);
  void divide(Node* leaf, const Split& split);

  std::pmr::monotonic_buffer_resource memory_;
  std::int64_t bytes_ = 0;
  std::map<size_t, Node> roots_;
};

}  // namespace kinkbound::proof
