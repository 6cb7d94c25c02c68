"""What stands between the scores and the class: probabilities, priors, costs and novelty."""
