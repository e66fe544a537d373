"""Holds the savings that `memory` predicts against what recompiling gives."""
