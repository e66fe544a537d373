"""How much memory a schedule needs, after XLA's heap simulator, assigner and schedulers."""
