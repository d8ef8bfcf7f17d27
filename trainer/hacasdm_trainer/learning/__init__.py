"""The updates: imitation first, then policy gradients."""
