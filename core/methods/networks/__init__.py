"""The methods that train a neural network: FairSP and the baselines of its paper."""
