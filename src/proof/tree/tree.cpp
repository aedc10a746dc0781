#include "proof/tree/tree.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "proof/arithmetic/extremes.hpp"
#include "proof/certificate/certificate.hpp"

namespace kinkbound::proof {

// The least bound b such that every path down from here meets a claim of at most b.
double Node::subtree_bound() const {
  double bound = -kUnproved;
  std::vector<std::pair<const Node*, double>> pending{{this, kUnproved}};
  while (!pending.empty()) {
    const auto [node, inherited] = pending.back();
    pending.pop_back();
    const double own = smaller(inherited, node->bound_);
    if (node->children_ == nullptr) {
      bound = larger(bound, own);
    } else if (own > bound) {
      pending.emplace_back(node->children_, own);
      pending.emplace_back(node->children_ + 1, own);
    }
  }
  return bound;
}

void Node::write(double bound, std::string& bytes) const {
  std::vector<const Node*> pending{this};
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node->bound_ <= bound) {
      std::uint32_t size = 0;
      std::memcpy(&size, node->claim_, sizeof size);
      bytes.append(node->claim_ + sizeof size, size);
    } else {
      write_split(node->split_, bytes);
      pending.push_back(node->children_ + 1);
      pending.push_back(node->children_);
    }
  }
}

void Node::keep_claim(std::string_view encoded, char* storage) {
  const auto size = static_cast<std::uint32_t>(encoded.size());
  std::memcpy(storage, &size, sizeof size);
  encoded.copy(storage + sizeof size, size);
  claim_ = storage;
}

void Cursor::seek(size_t tree, Node* node) {
  wanted_path_.clear();
  for (Node* step = node; step != nullptr; step = step->parent_) {
    wanted_path_.push_back(step);
  }
  std::ranges::reverse(wanted_path_);
  const auto shared = std::ranges::mismatch(path_, wanted_path_).in1 - path_.begin();
  const Index kept = std::max<Index>(shared - 1, 0);
  for (Index left = depth(); left > kept; --left) {
    checker_->leave();
  }
  for (Index level = kept; level + 1 < std::ssize(wanted_path_); ++level) {
    const Node* parent = wanted_path_[level];
    checker_->enter(parent->split_, static_cast<int>(wanted_path_[level + 1] - parent->children_));
  }
  std::swap(path_, wanted_path_);
  tree_ = tree;
  node_ = node;
}

void* Cursor::allocate(size_t size, size_t alignment) {
  bytes_ += static_cast<std::int64_t>(size);
  return memory_.allocate(size, alignment);
}

void Cursor::split(const Split& split) {
  if (node_->children_ != nullptr || !checker_->allows(split) || depth() >= kDeepestSplit) {
    throw std::logic_error("the search proposed a split that the region does not allow");
  }
  if (spare_pairs_.empty()) {
    spare_pairs_.push_back(static_cast<Node*>(allocate(2 * sizeof(Node), alignof(Node))));
  }
  node_->split_ = split;
  node_->children_ = spare_pairs_.back();
  spare_pairs_.pop_back();
  for (const int side : {0, 1}) {
    std::construct_at(child(side))->parent_ = node_;
  }
}

void Cursor::descend(int side) {
  checker_->enter(node_->split_, side);
  node_ = child(side);
  path_.push_back(node_);
}

void Cursor::ascend(double settled) {
  checker_->leave();
  path_.pop_back();
  node_ = node_->parent_;
  const double bound = larger(child(0)->bound_, child(1)->bound_);
  if (!keep_claims_ && bound <= settled) {
    node_->bound_ = smaller(node_->bound_, bound);
    spare_pairs_.push_back(std::exchange(node_->children_, nullptr));
  }
}

bool Cursor::prove(const Claim& claim, double wanted) {
  const double bound = checker_->proved_bound(tree_, claim);
  if (bound < node_->bound_) {
    node_->bound_ = bound;
    if (keep_claims_) {
      encoded_.clear();
      write_claim(claim, bound, encoded_);
      node_->keep_claim(encoded_, static_cast<char*>(allocate(Node::claim_size(encoded_), 1)));
    }
  }
  return bound <= wanted && bound < kUnproved;
}

bool Cursor::rule_out(const Split& split, int side, const Claim& claim) {
  if (depth() + 1 >= kDeepestSplit) {
    return false;
  }
  this->split(split);
  descend(side);
  const bool empty = prove(claim, 0);
  ascend(-1);
  if (empty) {
    descend(1 - side);
  } else {
    spare_pairs_.push_back(std::exchange(node_->children_, nullptr));
  }
  return empty;
}

}  // namespace kinkbound::proof
