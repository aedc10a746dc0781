"""What kinkbound.torch.lipschitz_bound is made of."""
