// Hands a frontier's leaves to remote workers, and grafts what comes back onto the tree.
#pragma once

#include "certify/frontier.hpp"
#include "certify/remote/workers.hpp"
#include "proof/tree/tree_transfer.hpp"

namespace kinkbound {

class Dispatcher {
 public:
  /// It must live as long as the tree.
  Dispatcher(RemoteWorkers& workers, Method& method, Incumbent& incumbent, Frontier& frontier,
             const CertifyOptions& options)
      : workers_(workers),
        method_(method),
        incumbent_(incumbent),
        frontier_(frontier),
        options_(options),
        statement_(method.checker().statement()) {}

  /// Takes in results, and sends out jobs. False if there is no worker.
  bool serve();
  /// Gives the leaves that are still out back to the frontier.
  void recall();
  [[nodiscard]] std::int64_t tree_bytes() const { return trees_.bytes(); }

 private:
  void send(Frontier::Batch batch);
  void receive(const Frontier::Batch& batch, const std::optional<std::string>& result);

  RemoteWorkers& workers_;
  Method& method_;
  Incumbent& incumbent_;
  Frontier& frontier_;
  const CertifyOptions& options_;
  std::string statement_;
  proof::TreeTransfer trees_;
  std::map<std::int64_t, Frontier::Batch> out_;
  std::int64_t tickets_ = 0;
};

}  // namespace kinkbound
