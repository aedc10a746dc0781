#include "certify/remote/dispatcher.hpp"

#include "certify/remote/messages.hpp"

namespace kinkbound {

bool Dispatcher::serve() {
  // A job that waits at each slot hides the round trip.
  const size_t wanted = 2 * static_cast<size_t>(workers_.slots());
  if (wanted == 0) {
    recall();
    return false;
  }
  for (Frontier::Batch batch; out_.size() < wanted && frontier_.take(batch, wanted);) {
    send(std::move(batch));
  }
  for (const auto& [ticket, result] : workers_.collect()) {
    receive(out_.at(ticket), result);
    out_.erase(ticket);
  }
  return true;
}

void Dispatcher::recall() {
  if (!out_.empty()) {
    workers_.cancel();
  }
  for (const auto& [ticket, batch] : std::exchange(out_, {})) {
    receive(batch, std::nullopt);
  }
}

void Dispatcher::send(Frontier::Batch batch) {
  proof::Parcel job;
  job.put_bytes(statement_);
  job.put(remote::Terms{options_.gap, options_.time_limit, options_.at_most.value_or(-1),
                        options_.seed, options_.certificate, batch.assignment, incumbent_.lower(),
                        batch.nodes.size()});
  remote::put_witness(incumbent_.witness(), job);
  for (const OpenNode& open : batch.nodes) {
    job.put(remote::Leaf{open.bound, open.place, open.tree});
    proof::TreeTransfer::put_path(open.node, job);
  }
  out_.emplace(++tickets_, std::move(batch));
  workers_.submit(tickets_, job.bytes());
}

void Dispatcher::receive(const Frontier::Batch& batch, const std::optional<std::string>& result) {
  Expansion expansion;
  if (!result) {
    expansion.open = batch.nodes;
    frontier_.give_back(batch, expansion);
    return;
  }
  proof::Parcel parcel(*result);
  const auto tally = parcel.take<remote::Tally>();
  if (Witness witness = remote::take_witness(parcel); tally.lower > incumbent_.lower()) {
    incumbent_.offer_whole(std::move(witness));
  }
  for (const OpenNode& sent : batch.nodes) {
    std::vector<remote::Leaf> leaves(parcel.take<size_t>());
    for (remote::Leaf& leaf : leaves) {
      leaf = parcel.take<remote::Leaf>();
    }
    std::vector<proof::Node*> nodes(leaves.size());
    trees_.graft(sent.node, parcel, nodes);
    for (size_t k = 0; k < leaves.size(); ++k) {
      expansion.open.push_back({leaves[k].bound, nodes[k], sent.tree, sent.warm_start, 0,
                                sent.start_depth, leaves[k].place});
    }
  }
  expansion.stalled = tally.stalled;
  expansion.nodes = tally.nodes;
  method_.count_remote_nodes(tally.nodes);
  frontier_.give_back(batch, expansion);
}

}  // namespace kinkbound
