// The tree of splits behind an upper bound. Solvers grow it only through a Cursor, which checks
// each claim as it is made, so the tree holds a proved bound at every moment.
#pragma once

#include <memory>
#include <memory_resource>
#include <string>

#include "proof/arithmetic/rounding.hpp"
#include "proof/tree/region_checker.hpp"

namespace kinkbound::proof {

class Node {
 public:
  /// The least bound that the node's own claim or its subtree proves. No cursor may be at work.
  [[nodiscard]] double subtree_bound() const;
  /// Appends, in preorder, the smallest part of the subtree that proves `bound`.
  void write(double bound, std::string& bytes) const;

 private:
  friend class Cursor;
  friend class TreeTransfer;

  /// Copies the bytes to `storage`, which must be of `claim_size`.
  void keep_claim(std::string_view encoded, char* storage);
  static size_t claim_size(std::string_view encoded) {
    return sizeof(std::uint32_t) + encoded.size();
  }

  Node* parent_ = nullptr;
  Node* children_ = nullptr;
  Split split_;
  double bound_ = kUnproved;
  /// The encoded claim, or subtree, behind `bound_`, if claims are kept.
  const char* claim_ = nullptr;
};

/// Deeper trees are neither grown nor read.
constexpr Index kDeepestSplit = 100000;

/// A position in one of the trees. Cursors on different threads must work in different subtrees.
class Cursor {
 public:
  Cursor(std::unique_ptr<RegionChecker> checker, bool keep_claims)
      : checker_(std::move(checker)), keep_claims_(keep_claims) {}
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  virtual ~Cursor() = default;

  /// `node` must be in that tree.
  void seek(size_t tree, Node* node);
  /// Splits the current node, which must be a leaf.
  void split(const Split& split);
  void descend(int side);
  /// Where claims are not kept, two children proved to be at most `settled` give their bound to the
  /// parent and their memory back.
  void ascend(double settled);
  /// True if the claim proves at most `wanted`. The node keeps the best bound that it has seen.
  bool prove(const Claim& claim, double wanted);
  /// If the claim shows one side of a split to be empty, makes that split and descends to the other
  /// side. Otherwise changes nothing.
  bool rule_out(const Split& split, int side, const Claim& claim);

  [[nodiscard]] Node* node() const { return node_; }
  [[nodiscard]] Node* child(int side) const { return node_->children_ + side; }
  [[nodiscard]] double bound() const { return node_->bound_; }
  [[nodiscard]] size_t tree() const { return tree_; }
  [[nodiscard]] Index depth() const { return std::max<Index>(std::ssize(path_) - 1, 0); }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 protected:
  [[nodiscard]] RegionChecker& checker() { return *checker_; }

 private:
  void* allocate(size_t size, size_t alignment);

  std::unique_ptr<RegionChecker> checker_;
  bool keep_claims_;
  size_t tree_ = 0;
  Node* node_ = nullptr;
  std::vector<Node*> path_;
  std::vector<Node*> wanted_path_;
  std::pmr::monotonic_buffer_resource memory_;
  std::int64_t bytes_ = 0;
  std::vector<Node*> spare_pairs_;
  std::string encoded_;
};

}  // namespace kinkbound::proof
