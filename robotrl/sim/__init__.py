"""Tasks, the batched simulator and the Gymnasium views over it. No torch."""
