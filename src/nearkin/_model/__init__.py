"""The table model: fitting from a table, predicting for one, and the model file."""
