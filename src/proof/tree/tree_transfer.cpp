#include "proof/tree/tree_transfer.hpp"

#include <stdexcept>
#include <unordered_set>
#include <utility>

namespace kinkbound::proof {
namespace {

/// In place of a leaf's label.
constexpr std::int32_t kUnlabelledLeaf = -1;
constexpr std::int32_t kSplitNode = -2;

}  // namespace

std::string_view Parcel::next(size_t size) {
  if (size > bytes_.size() - place_) {
    throw std::runtime_error("a message between workers ends too soon");
  }
  return std::string_view(bytes_).substr(std::exchange(place_, place_ + size), size);
}

void* TreeTransfer::allocate(size_t size) {
  bytes_ += static_cast<std::int64_t>(size);
  return memory_.allocate(size, alignof(Node));
}

void TreeTransfer::divide(Node* leaf, const Split& split) {
  leaf->split_ = split;
  leaf->children_ = static_cast<Node*>(allocate(2 * sizeof(Node)));
  for (const int side : {0, 1}) {
    std::construct_at(leaf->children_ + side)->parent_ = leaf;
  }
}

void TreeTransfer::put_path(const Node* node, Parcel& parcel) {
  std::vector<const Node*> path;
  for (; node->parent_ != nullptr; node = node->parent_) {
    path.push_back(node);
  }
  parcel.put(path.size());
  for (; !path.empty(); path.pop_back()) {
    const Node* parent = path.back()->parent_;
    parcel.put(parent->split_);
    parcel.put(path.back() != parent->children_);
  }
}

Node* TreeTransfer::take_path(size_t tree, Parcel& parcel) {
  Node* node = &roots_[tree];
  for (auto left = parcel.take<size_t>(); left > 0; --left) {
    if (const auto split = parcel.take<Split>(); node->children_ == nullptr) {
      divide(node, split);
    }
    node = node->children_ + (parcel.take<bool>() ? 1 : 0);
  }
  return node;
}

void TreeTransfer::put_subtree(const Node* root,
                               const std::unordered_map<const Node*, std::int32_t>& labels,
                               bool with_claims, Parcel& parcel) {
  std::unordered_set<const Node*> above_labels;
  for (const auto& [leaf, label] : labels) {
    for (const Node* node = leaf; node != nullptr && above_labels.insert(node).second;) {
      node = node->parent_;
    }
  }
  std::string proof;
  for (std::vector<const Node*> pending{root}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    const double whole = above_labels.contains(node) ? kUnproved : node->subtree_bound();
    const double bound = whole < kUnproved ? whole : node->bound_;
    proof.clear();
    if (bound < kUnproved && with_claims) {
      node->write(bound, proof);
    }
    parcel.put(bound);
    parcel.put_bytes(proof);
    if (whole < kUnproved || node->children_ == nullptr) {
      parcel.put(labels.contains(node) ? labels.at(node) : kUnlabelledLeaf);
    } else {
      parcel.put(kSplitNode);
      parcel.put(node->split_);
      pending.insert(pending.end(), {node->children_ + 1, node->children_});
    }
  }
}

void TreeTransfer::graft(Node* leaf, Parcel& parcel, std::vector<Node*>& labelled) {
  for (std::vector<Node*> pending{leaf}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    const auto bound = parcel.take<double>();
    const std::string_view proof = parcel.take_bytes();
    if (bound < node->bound_) {
      node->bound_ = bound;
      node->keep_claim(proof, static_cast<char*>(allocate(Node::claim_size(proof))));
    }
    if (const auto label = parcel.take<std::int32_t>(); label == kSplitNode) {
      divide(node, parcel.take<Split>());
      pending.insert(pending.end(), {node->children_ + 1, node->children_});
    } else if (label != kUnlabelledLeaf) {
      labelled.at(label) = node;
    }
  }
}

}  // namespace kinkbound::proof
