"""The trainer: features, and each round's fit."""
