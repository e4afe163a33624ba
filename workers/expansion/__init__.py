"""From a seed to a ranking of everyone else. Imports neither torch nor gensim."""
